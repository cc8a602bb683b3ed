#include "collect/process/stall/thread_sampler.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "collect/process/proc.h"
#include "collect/process/ptrace.h"
#include "collect/process/stall/python_variables.h"
#include "collect/python/merge.h"
#include "collect/stack/machine_layout.h"

namespace culprit {
namespace {

uint64_t hash_with(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x9e3779b97f4a7c15 + (hash >> 29); }

// The fields of a thread's `stat` that follow its name, which may hold any character.
std::vector<std::string> stat_fields(int tid) {
  const std::string text = read_file_if_readable(strfmt("/proc/{0}/task/{0}/stat", tid)).value_or("");
  return split_words(std::string_view(text).substr(text.rfind(')') + 1), " \n");
}

uint64_t hash_of_python(const PythonStack& python) {
  uint64_t hash = 0;
  for (const Stack& activation : python.activations) {
    for (const Frame& frame : activation)
      hash = hash_with(hash_with(hash, std::hash<std::string>{}(frame.function)), static_cast<uint64_t>(frame.line));
  }
  return hash;
}

bool shows_function(const Stack& stack, std::string_view part) {
  return std::ranges::any_of(stack, [&](const Frame& frame) { return contains(frame.function, part); });
}

}  // namespace

// Reads the stacks of one sample.
class ThreadSampler::Reader {
 public:
  Reader(int live_tid, std::span<const Module> modules)
      : memory_(live_tid), modules_(modules), unwinder_(kOwnArchitecture, memory_, modules) {}

  void read(int tid, Sample& sample, const PauseThread& pause) {
    // A thread in state D does not stop until its call is over.
    if (sample.status.state != 'D' && (!sample.call || survives_stop(tid, *sample.call))) {
      pause(tid, [&] {
        const std::optional<Registers> registers = read_registers(tid);
        if (!registers) return;
        sample.was_paused = true;
        if (!sample.call) sample.call = blocked_call_at_stop(tid, *registers);
        read_stack(sample, *registers);
      });
    }
    if (sample.was_paused || !sample.call) return;
    read_stack(sample, {.pc = sample.call->pc,
                        .stack_pointer = sample.call->stack_pointer,
                        .thread_pointer = thread_descriptor_of(tid),
                        .general = std::vector<uint64_t>(layout_of(kOwnArchitecture).pc + 1)});
  }

  const Memory& memory() const { return memory_; }

 private:
  void read_stack(Sample& sample, const Registers& registers) {
    sample.thread_pointer = registers.thread_pointer;
    sample.frames = unwinder_.unwind(registers, &sample.hashes);
    if (may_run_python_) sample.python = read_python_stack(memory_, modules_, registers.thread_pointer);
    may_run_python_ = !sample.python.interpreter.empty();
    sample.hashes.resize(sample.frames.size());
    const uint64_t python = hash_with(hash_of_python(sample.python), hash_of_variables(memory_, sample.python));
    for (size_t i = 0; i < sample.frames.size(); ++i) {
      const RawFrame& frame = sample.frames[i];
      const uint64_t size = i + 1 < sample.frames.size() ? sample.frames[i + 1].stack_pointer - frame.stack_pointer : 0;
      for (const uint64_t part : {python, frame.pc.value, hash_of_memory(frame.stack_pointer, size)})
        sample.hashes[i] = hash_with(sample.hashes[i], part);
    }
  }

  uint64_t hash_of_memory(Address start, uint64_t size) {
    constexpr uint64_t kLargestFrame = 16 << 10;
    bytes_.resize(std::min(size, kLargestFrame));
    const bool is_read = memory_.read(start, std::as_writable_bytes(std::span(bytes_)));
    return is_read ? std::hash<std::string>{}(bytes_) : 0;
  }

  LiveMemory memory_;
  std::span<const Module> modules_;
  Unwinder unwinder_;
  bool may_run_python_ = true;
  std::string bytes_;
};

ThreadSampler::Status ThreadSampler::read_status(int tid) {
  constexpr size_t kUserTime = 11;
  const auto number = [](std::string_view digits) { return std::strtoull(std::string(digits).c_str(), nullptr, 10); };
  Status status{.own_tid = tid};
  const std::vector<std::string> stat = stat_fields(tid);
  if (stat.size() <= kUserTime + 1) return status;
  status.state = stat[0][0];
  status.processor_seconds = static_cast<double>(number(stat[kUserTime]) + number(stat[kUserTime + 1])) /
                             static_cast<double>(sysconf(_SC_CLK_TCK));
  const std::string text = read_file_if_readable(strfmt("/proc/{0}/task/{0}/status", tid)).value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const std::string_view name = take_until(line, ':');
    const std::string_view last = line.substr(line.rfind('\t') + 1);
    if (name == "Name") status.name = last;
    if (name == "NSpid") status.own_tid = static_cast<int>(number(last));
    if (name == "voluntary_ctxt_switches") status.sleeps = number(last);
    if (name == "SigCgt")
      status.catches_alarm = (std::strtoull(std::string(last).c_str(), nullptr, 16) >> (SIGALRM - 1) & 1) != 0;
  }
  return status;
}

void ThreadSampler::keep_ages(Sample& sample, const Sample* before, double now) const {
  using Kind = ThreadWait::Kind;
  sample.since.assign(sample.frames.size(), now);
  if (before == nullptr || before->since.empty()) return;
  const FutexWait& wait = sample.wait;
  if (wait.kind == Kind::Gil) {
    if (before->wait.kind == Kind::Gil && before->wait.handovers == wait.handovers)
      sample.since.assign(sample.frames.size(), before->since.front());
    return;
  }
  // Only another thread ends a wait that has no time limit, or ends one well before its limit.
  const bool has_slept_again = sample.status.sleeps > before->status.sleeps + (before->was_paused ? 2 : 0);
  const bool needed_waking = (wait.kind >= Kind::Futex && !wait.timed) || before->wait.seconds_left > 2 * (now - time_);
  if (has_slept_again && needed_waking) return;
  for (size_t i = sample.frames.size(), j = before->frames.size(); i-- > 0 && j-- > 0;) {
    if (sample.hashes[i] != before->hashes[j]) return;
    sample.since[i] = before->since[j];
  }
}

void ThreadSampler::sample(double now, const PauseThread& pause) {
  constexpr double kBusyShare = 0.1;
  Samples samples(OldestThreadFirst{pid_});
  std::optional<Reader> reader;
  for (const int tid : threads_of(pid_)) {
    Sample sample{.status = read_status(tid)};
    if (contains("?ZX", std::string_view(&sample.status.state, 1))) continue;
    sample.call = read_blocked_call(tid);
    const auto before = threads_.find(tid);
    if (before != threads_.end()) {
      Sample& last = before->second;
      sample.busy = sample.status.processor_seconds - last.status.processor_seconds > kBusyShare * (now - time_);
      // A stop makes a thread go to sleep twice.
      sample.has_run = !sample.call || !last.call || last.status.state == 'R' || sample.status.sleeps == 0 ||
                       sample.status.sleeps != last.status.sleeps + (last.was_paused ? 2 : 0) || sample.busy ||
                       sample.call->stack_pointer != last.call->stack_pointer ||
                       sample.call->arguments != last.call->arguments;
      if (!sample.has_run) {
        last.status = std::move(sample.status);
        last.has_run = last.was_paused = last.busy = false;
        samples.emplace(tid, std::move(last));
        continue;
      }
    }
    if (!reader) {
      std::vector<Module> modules = modules_of(read_mappings(tid));
      if (modules.empty()) continue;
      modules_ = std::move(modules);
      reader.emplace(tid, modules_);
    }
    reader->read(tid, sample, pause);
    samples.emplace(tid, std::move(sample));
  }

  std::vector<ThreadIdentity> identities;
  identities.reserve(samples.size());
  for (const auto& [tid, sample] : samples) identities.push_back({tid, sample.status.own_tid, sample.thread_pointer});
  for (auto& [tid, sample] : samples) {
    const ThreadWait::Kind kind = sample.call ? kind_of(*sample.call) : ThreadWait::Kind::Running;
    // A lock can pass to a third thread while this one sleeps.
    sample.wait = kind == ThreadWait::Kind::Futex
                      ? read_futex_wait(LiveMemory(tid), *sample.call, identities, !sample.python.interpreter.empty())
                      : FutexWait{.kind = kind};
    if (sample.status.state == 'D' && kind == ThreadWait::Kind::Input) sample.wait.kind = ThreadWait::Kind::Kernel;
    if (!sample.has_run) continue;
    const auto before = threads_.find(tid);
    const Sample* last = before != threads_.end() ? &before->second : nullptr;
    // On a crowded machine, a thread that computes may get little of a processor.
    if (sample.status.state == 'R' && (last == nullptr || last->status.state == 'R')) sample.busy = true;
    keep_ages(sample, last, now);
  }
  // A process that is gone keeps its last sample.
  if (samples.empty()) return;
  threads_ = std::move(samples);
  time_ = now;
}

bool ThreadSampler::waits_for_lock() const {
  return std::ranges::any_of(threads_, [](const auto& thread) {
    return thread.second.wait.kind == ThreadWait::Kind::Mutex || thread.second.wait.kind == ThreadWait::Kind::RwLock;
  });
}

uint64_t ThreadSampler::fingerprint(double seconds) const {
  uint64_t hash = 0;
  for (const auto& [tid, sample] : threads_) {
    const auto settled = std::ranges::count_if(sample.since, [&](double since) { return time_ - since >= seconds; });
    const bool is_working = sample.busy || sample.wait.kind == ThreadWait::Kind::Running;
    hash = hash_with(hash_with(hash, static_cast<uint64_t>(tid)), static_cast<uint64_t>(settled) * 2 + is_working);
  }
  return hash;
}

ThreadWait ThreadSampler::describe(Symbolizer& symbolizer, const Sample& sample) const {
  using Kind = ThreadWait::Kind;
  const FutexWait& futex = sample.wait;
  ThreadWait wait{.kind = futex.kind,
                  .timed = futex.timed,
                  .shared = futex.shared,
                  .busy = sample.busy,
                  .catches_alarm = sample.status.catches_alarm,
                  .lock = futex.lock,
                  .holder = futex.holder,
                  .seconds = sample.since.empty() ? 0 : time_ - sample.since.front()};
  wait.thread.name = sample.status.name;
  Stack& stack = wait.thread.stack =
      merge_python_stack(symbolizer.symbolize(modules_, sample.frames, Provenance::Unwound), sample.python);
  if ((wait.kind == Kind::RwLock && !shows_function(stack, "pthread_rwlock_")) ||
      (wait.kind == Kind::Mutex && wait.holder == 0 && (wait.shared || !shows_function(stack, "pthread_mutex_")))) {
    wait.kind = Kind::Futex;
    wait.holder = 0;
  }
  // Inlined frames share their caller's address. Python's have none, and take the age of the frame that runs them.
  auto raw = sample.frames.begin();
  bool is_taken = false;
  for (const Frame& frame : stack) {
    const auto found = std::find_if(raw + (is_taken ? 1 : 0), sample.frames.end(),
                                    [&](const RawFrame& candidate) { return candidate.pc == frame.address; });
    if (found != sample.frames.end()) {
      raw = found;
      is_taken = !frame.inlined;
    }
    wait.frame_seconds.push_back(sample.since.empty() ? 0 : time_ - sample.since[raw - sample.frames.begin()]);
  }
  return wait;
}

std::vector<ThreadWait> ThreadSampler::describe(Symbolizer& symbolizer, const Process& process) const {
  std::map<int, const Thread*> known;
  int last_number = 1;
  for (const Thread& thread : process.threads) {
    known[thread.tid] = &thread;
    last_number = std::max(last_number, thread.number);
  }
  std::vector<ThreadWait> waits;
  std::map<int, int> numbers;
  for (const auto& [tid, sample] : threads_) {
    Thread& thread = waits.emplace_back(describe(symbolizer, sample)).thread;
    const auto same = known.find(tid);
    thread.tid = tid;
    thread.number = numbers[tid] = same != known.end() ? same->second->number : tid == pid_ ? 1 : ++last_number;
    if (same != known.end()) thread.call_in_flight = same->second->call_in_flight;
  }
  for (ThreadWait& wait : waits) wait.holder = numbers[wait.holder];
  std::ranges::sort(waits, {}, [](const ThreadWait& wait) { return wait.thread.number; });
  return waits;
}

// Its main thread may have ended before the others.
bool is_process_alive(int pid) {
  constexpr size_t kThreadCount = 17;
  const std::vector<std::string> stat = stat_fields(pid);
  return stat.size() > kThreadCount && ((stat[0] != "Z" && stat[0] != "X") || stat[kThreadCount] != "1");
}

bool is_process_stopped(int pid) {
  // A single thread also stops for a moment whenever it has to tell its tracer something.
  const auto is_stopped = [](int tid) {
    const std::vector<std::string> stat = stat_fields(tid);
    return !stat.empty() && (stat[0] == "T" || stat[0] == "t");
  };
  return is_stopped(pid) && std::ranges::all_of(threads_of(pid), is_stopped);
}

}  // namespace culprit
