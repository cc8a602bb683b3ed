#include "collect/process/faults.h"

#include <sys/wait.h>

#include <algorithm>
#include <ranges>

namespace culprit {
namespace {

bool was_sent(const siginfo_t& info) { return info.si_code <= 0; }

bool is_at(const Fault& fault, const Registers& registers) {
  return fault.registers.pc == registers.pc && fault.registers.stack_pointer == registers.stack_pointer;
}

}  // namespace

void FaultList::add(Fault fault) {
  constexpr size_t kKeptFaults = 4;
  if (!faults_.empty() && is_at(faults_.back(), fault.registers)) {
    // A handler has returned, or raised the signal again, to let the default action end the process.
    faults_.back().handled = true;
    if (was_sent(fault.info) || fault.info.si_addr == faults_.back().info.si_addr) {
      faults_.back().time = was_sent(fault.info) ? faults_.back().time : fault.time;
      return;
    }
    faults_.pop_back();
  }
  if (faults_.size() == kKeptFaults) faults_.erase(faults_.begin());
  faults_.push_back(std::move(fault));
}

std::optional<Fault> FaultList::fatal(const Registers& now, std::span<const RawFrame> frames, int status) const {
  // The outermost comes first: a handler may fault or abort in its turn.
  for (const auto& frame : std::views::reverse(frames)) {
    const auto fault = std::ranges::find_if(faults_.rbegin(), faults_.rend(), [&](const Fault& candidate) {
      return frame.interrupted && frame.pc == candidate.registers.pc &&
             frame.stack_pointer == candidate.registers.stack_pointer;
    });
    if (fault != faults_.rend()) return Fault{fault->info, fault->registers, fault->time, fault->call, true};
  }
  if (!WIFSIGNALED(status) || !is_crash_signal(WTERMSIG(status))) return std::nullopt;
  // A fault whose handler finds no room on the stack is followed by the kernel's own SIGSEGV.
  return is_at(faults_.back(), now) ? std::optional(faults_.back()) : std::nullopt;
}

Crash crash_of(const Fault& fault, int pid, std::span<const Mapping> mappings) {
  const siginfo_t& info = fault.info;
  Crash crash{.signal = info.si_signo,
              .code = info.si_code,
              .stack_pointer = fault.registers.stack_pointer,
              .registers = fault.registers.general,
              .handled = fault.handled};
  if (was_sent(info)) {
    if (info.si_pid != pid && info.si_pid > 0) crash.sender = info.si_pid;
    return crash;
  }
  const Address address{reinterpret_cast<uint64_t>(info.si_addr)};
  crash.address = address;
  const auto mapping = std::ranges::find_if(mappings, [&](const Mapping& m) { return m.range.contains(address); });
  if (crash.signal == SIGSEGV && address == fault.registers.pc) {
    crash.access = Access::Execute;
  } else if (crash.signal == SIGSEGV && mapping != mappings.end() && mapping->readable && !mapping->writable) {
    crash.access = Access::Write;
  }
  return crash;
}

}  // namespace culprit
