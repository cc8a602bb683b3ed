// Telling a crash from a fault that the program handles and survives.
//
// When a fault arrives, only the registers are saved, which keeps a JVM or a Go program fast. It was a crash if the
// thread is still at the fault, or still inside its handler, when the thread ends.
#pragma once

#include <csignal>
#include <optional>
#include <span>
#include <vector>

#include "collect/stack/unwinder.h"
#include "evidence/process.h"
#include "journal/journal.h"

namespace culprit {

struct Fault {
  siginfo_t info;
  Registers registers;
  uint64_t time;                        // in ticks
  std::optional<journal::Record> call;  // that the thread was inside
  bool handled = false;
};

// The last few faults of one thread.
class FaultList {
 public:
  void add(Fault fault);

  // The fault that the thread dies of, given its registers, stack and wait status at its end.
  std::optional<Fault> fatal(const Registers& now, std::span<const RawFrame> frames, int status) const;

  const Fault& last() const { return faults_.back(); }

 private:
  std::vector<Fault> faults_;
};

// Without its thread, stack, phase and message.
Crash crash_of(const Fault& fault, int pid, std::span<const Mapping> mappings);

}  // namespace culprit
