#include "collect/core/core.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/format.h"
#include "collect/core/compressed_core.h"
#include "collect/core/core_crash.h"
#include "collect/core/core_files.h"
#include "collect/core/core_headers.h"
#include "collect/core/core_mappings.h"
#include "collect/core/core_memory.h"
#include "collect/core/start_block.h"
#include "collect/elf/bytes.h"
#include "collect/python/merge.h"
#include "collect/python/python_stack.h"
#include "collect/stack/libc_state.h"
#include "evidence/environment.h"
#include "evidence/secrets.h"

namespace culprit {
namespace {

constexpr size_t kMostThreads = 4096;
constexpr size_t kMostModules = 16384;

struct Request {
  const std::string& path;
  const std::string& exe;
  const std::string& sysroot;
};

Architecture architecture_of(std::span<const std::byte> core, const std::string& path) {
  const auto header = value_at<Elf64_Ehdr>(core, 0);
  if (!header) throw Error(strfmt("cannot read {}: the core ends within its header", path));
  if (is_elf64(*header) && header->e_machine == EM_X86_64) return Architecture::X86_64;
  if (is_elf64(*header) && header->e_machine == EM_AARCH64) return Architecture::Aarch64;
  if (header->e_machine == EM_CUDA) {
    throw Error(strfmt("cannot read {}: it is a core of the GPU; open it in cuda-gdb with `target cudacore`", path));
  }
  throw Error(strfmt("cannot read {}: it is a core of a machine that is neither x86-64 nor AArch64", path));
}

class CoreReader {
 public:
  CoreReader(std::span<const std::byte> core, const Request& request)
      : request_(request),
        core_(core),
        architecture_(architecture_of(core, request.path)),
        segments_(core_segments(core)),
        memory_(core, segments_),
        symbolizer_(request.sysroot) {}

  CoreEvidence read() && {
    read_notes();
    read_modules();
    read_identity();
    read_threads();
    for (std::string& gap : files_->gaps(on_stacks_)) add_gap(std::move(gap));
    return {std::move(process_), std::move(gaps_)};
  }

 private:
  void add_gap(std::string gap) {
    if (!gap.empty() && std::ranges::find(gaps_, gap) == gaps_.end()) gaps_.push_back(std::move(gap));
  }

  void read_notes() {
    uint64_t unread = core_.size();  // segments that overlap must not multiply the work
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_NOTE) continue;
      const auto bytes = part_of(core_, segment.p_offset, std::min(segment.p_filesz, unread));
      unread -= bytes.size();
      read_core_notes(architecture_, bytes, notes_);
    }
    const uint64_t needed = size_needed_by(segments_);
    const bool truncated = needed > core_.size() || segments_.empty();
    if (notes_.threads.empty()) {
      throw Error(strfmt("cannot read {}: the core {}", request_.path,
                         truncated ? "is cut off before its first thread" : "records no thread"));
    }
    if (truncated) {
      add_gap(
          strfmt("the core is truncated at {} of {} bytes, so stacks may end early; check `ulimit -c`, free space "
                 "and systemd's ProcessSizeMax",
                 core_.size(), needed));
    }
    if (notes_.damaged) add_gap("the core's notes are damaged, so threads or libraries may be missing");
    if (notes_.files.empty()) add_gap("the core does not list the files that were loaded, so its frames have no names");
  }

  void read_modules() {
    process_.mappings = core_mappings(segments_, notes_);
    process_.modules = modules_of(process_.mappings);
    if (process_.modules.size() > kMostModules) {
      throw Error(strfmt("cannot read {}: it lists over the limit of {} libraries", request_.path, kMostModules));
    }
    files_.emplace(memory_, process_.modules, notes_.auxiliary_address(AT_ENTRY), request_.exe, request_.sysroot);
    files_->use_given_program(symbolizer_);
    memory_.set_fallback([this](Address address, uint64_t size) { return files_->code_at(address, size); });
    if (const auto end = program_break(memory_, process_.modules)) name_mapping(process_.mappings, *end - 1, "[heap]");
  }

  void read_identity() {
    Identity& identity = process_.identity;
    identity.pid = notes_.pid;
    if (std::optional<StartBlock> block = read_start_block(memory_, notes_)) {
      identity.command = without_secrets(block->arguments);
      adopt_environment(identity, block->environment);
    } else if (!notes_.command.empty()) {
      identity.command = {notes_.command.substr(0, notes_.command.find(' '))};
    }
  }

  Stack stack_of(std::span<const RawFrame> frames, const PythonStack& python) {
    for (const RawFrame& frame : frames) {
      const Module* module = module_at(process_.modules, frame.pc);
      if (module != nullptr && on_stacks_.insert(module).second) symbolizer_.salvage(*module, memory_);
    }
    return merge_python_stack(symbolizer_.symbolize(process_.modules, frames, Provenance::Unwound), python,
                              request_.sysroot);
  }

  void read_threads() {
    if (notes_.threads.size() > kMostThreads) {
      add_gap(strfmt("only {} of {} threads were read", kMostThreads, notes_.threads.size()));
      notes_.threads.resize(kMostThreads);
    }
    Unwinder unwinder(architecture_, memory_, process_.modules, request_.sysroot);
    files_->use_given_program(unwinder);
    bool has_python = true;  // until the search for it, which is the costly part, has failed once
    for (const CoreThread& thread : notes_.threads) {
      const std::vector<RawFrame> frames = unwinder.unwind(thread.registers);
      const PythonStack python =
          has_python ? read_python_stack(memory_, process_.modules, thread.registers.thread_pointer) : PythonStack();
      has_python = !python.interpreter.empty();
      add_gap(python.gap);
      process_.threads.push_back(
          {.tid = thread.tid, .name = thread.tid == notes_.pid ? notes_.name : "", .stack = stack_of(frames, python)});
      if (process_.threads.size() == 1) read_crash(frames);
    }
    number_threads();
    if (process_.crash) process_.crash->phase = phase_of_crash();
  }

  void read_crash(std::span<const RawFrame> frames) {
    std::optional<CoreCrash> found = core_crash(architecture_, memory_, notes_, frames, process_.modules);
    if (!found) return;
    Crash& crash = process_.crash.emplace(std::move(found->crash));
    crash.stack = process_.threads.front().stack;
    const auto handlers = std::ranges::count_if(frames.first(found->first_frame + 1), &RawFrame::interrupted);
    for (ptrdiff_t i = 0; i < handlers; ++i) {
      crash.stack.erase(crash.stack.begin(), std::find_if(crash.stack.begin() + 1, crash.stack.end(),
                                                          [](const Frame& frame) { return frame.interrupted; }));
    }
    crash.abort_message = abort_message(memory_, process_.modules);
    process_.identity.signal = notes_.signal ? notes_.signal->number : notes_.threads.front().signal;
  }

  // A worker's own stack shows no phase, and any thread can be the one that called `exit`.
  Phase phase_of_crash() const {
    const Phase own = phase_of(process_.crash->stack);
    const Thread& first = process_.threads.front();
    // The handler of the crash may itself have called `exit`.
    const auto is_other_exiting = [&](const Thread& thread) {
      return thread.number != process_.crash->thread && phase_of(thread.stack) == Phase::Exit;
    };
    if (std::ranges::any_of(process_.threads, is_other_exiting)) return Phase::Exit;
    if (own != Phase::Unknown || first.number == process_.crash->thread) return own;
    const Phase of_main = first.number == 1 ? phase_of(first.stack) : Phase::Unknown;
    return of_main == Phase::Loading || of_main == Phase::Unloading ? Phase::Main : of_main;
  }

  void number_threads() {
    std::ranges::sort(process_.threads, OldestThreadFirst{notes_.pid}, &Thread::tid);
    int number = process_.threads.front().tid == notes_.pid ? 0 : 1;
    for (Thread& thread : process_.threads) {
      thread.number = ++number;
      if (process_.crash && thread.tid == notes_.threads.front().tid) process_.crash->thread = thread.number;
    }
  }

  const Request& request_;
  std::span<const std::byte> core_;
  Architecture architecture_;
  std::vector<Elf64_Phdr> segments_;
  CoreMemory memory_;
  std::optional<CoreFiles> files_;
  Symbolizer symbolizer_;
  CoreNotes notes_;
  std::set<const Module*> on_stacks_;
  Process process_;
  std::vector<std::string> gaps_;
};

}  // namespace

bool is_core(std::span<const std::byte> head) {
  return is_zstd(head) ? has_core_header(unpacked_head(head, sizeof(Elf64_Ehdr))) : has_core_header(head);
}

CoreEvidence read_core(const std::string& path, const std::string& exe, const std::string& sysroot) {
  const MappedFile file(path);
  if (!is_core(file.bytes())) throw Error(strfmt("cannot read {}: it is not a core file", path));
  const Request request{path, exe, sysroot};
  if (!is_zstd(file.bytes())) return CoreReader(file.bytes(), request).read();
  architecture_of(unpacked_head(file.bytes(), sizeof(Elf64_Ehdr)), path);  // refuses before the long work
  const MappedFile unpacked = unpack_core(file.bytes(), path);
  return CoreReader(unpacked.bytes(), request).read();
}

}  // namespace culprit
