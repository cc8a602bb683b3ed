// The half of Target that looks at the live process. target_activity.cpp puts the evidence together.
#include "collect/process/target.h"

#include <sys/wait.h>

#include <algorithm>

#include "api/errors.h"
#include "base/format.h"
#include "collect/guard/guarded_heap.h"
#include "collect/process/heap_reader.h"
#include "collect/process/identity.h"
#include "collect/process/proc.h"
#include "collect/process/ptrace.h"
#include "collect/process/python_frames.h"
#include "collect/process/rejection_reader.h"
#include "collect/python/merge.h"
#include "collect/stack/libc_state.h"
#include "journal/protocol.h"

namespace culprit {
namespace {

// The kernel maps downwards, so this is close to the loader's order.
std::vector<Module> in_load_order(std::vector<Module> modules, const std::string& executable) {
  std::ranges::reverse(modules);
  std::ranges::stable_partition(modules, [&](const Module& module) { return module.path == executable; });
  return modules;
}

bool has_module(std::span<const Module> modules, Origin origin) {
  return std::ranges::any_of(modules, [&](const Module& module) { return origin_of_module(module.path) == origin; });
}

template <typename T>
std::optional<T> read_layer_variable(const char* name, const Memory& memory, std::span<const Module> modules,
                                     Symbolizer& symbolizer) {
  for (const Module& module : modules) {
    if (origin_of_module(module.path) != Origin::Layer) continue;
    if (const auto address = symbolizer.address_of(module, name)) return memory.get<T>(*address);
  }
  return std::nullopt;
}

// Without what is running inside the call, such as a callback.
Stack from_the_call(Stack stack) {
  const std::vector<Origin> origins = origins_of(stack);
  const auto layer = std::ranges::find(origins, Origin::Layer);
  if (layer != origins.end()) stack.erase(stack.begin(), stack.begin() + (layer - origins.begin()));
  return stack;
}

Detail detail_for(const journal::Incident& incident) {
  const bool is_routine =
      incident.trigger == journal::Trigger::OutsideMain || incident.trigger == journal::Trigger::Overrun ||
      (incident.trigger == journal::Trigger::Failure && !api::is_device_fault(incident.call.result));
  return is_routine ? Detail::Brief : Detail::Full;
}

}  // namespace

Target::Target(int pid, Symbolizer& symbolizer, const TickClock& clock)
    : pid_(pid), symbolizer_(symbolizer), clock_(clock) {
  seen_.process.identity.pid = pid;
  seen_.process.identity.start_time = wall_time();
}

ScopedFd Target::open_journal(uint32_t number, const LayerSettings& settings, bool watched) {
  journal_ = std::make_unique<JournalFile>();
  journal_number_ = number;
  journal_->contents().quarantine = settings.quarantine;
  journal_->contents().no_markers = settings.no_markers;
  journal_->contents().locate_faults = settings.locate_faults;
  journal_->contents().watched = watched;
  if (settings.locate_faults) fault_reader_.request_dump(journal_->contents().fault_notes);
  history_.emplace(journal_->contents(), symbolizer_, clock_, start_);
  gpu_.emplace(journal_->contents(), *history_);
  read_identity(pid_, seen_.process.identity);
  return journal_->take_descriptor();
}

void Target::set_rank(std::optional<int> rank) {
  Identity& identity = seen_.process.identity;
  if (identity.command.empty()) read_identity(pid_, identity);
  identity.rank = rank;
}

const journal::ThreadLog* Target::log_of(int tid) const {
  return journal_ ? culprit::log_of(journal_->contents(), tid) : nullptr;
}

bool Target::has_too_many_modules() const {
  return journal_ && (journal_->contents().shortages & journal::kModulesFull) != 0;
}

bool Target::read_incident(uint32_t thread_index) {
  if (!journal_ || thread_index >= journal::Journal::kThreads || calls_.size() >= journal_->contents().tallies.size()) {
    return false;
  }
  const journal::ThreadLog& log = journal_->contents().threads[thread_index];
  const auto incident = std::make_unique<journal::Incident>(log.incident);
  const uint64_t time = incident->call.at.time;
  const api::Function& function = api::function_by_id(incident->call.at.place.get().function);
  const bool is_rival = incident->trigger == journal::Trigger::Rival;
  const bool is_flagged = is_rival || incident->trigger == journal::Trigger::DeadHandle;
  // The main thread may have ended, and a thread's id may be one of another namespace.
  const int id = status_field(log.tid, "Tgid") == std::to_string(pid_) ? log.tid.get() : pid_;
  const LiveMemory memory(id);
  const bool needs_mappings = function.copies() || function.operation == api::Operation::Launch;
  const std::vector<Mapping> mappings = needs_mappings ? read_mappings(id) : std::vector<Mapping>();

  if (function.in_driver && api::is_device_fault(incident->call.result)) gpu_->note_device_fault();
  if (has_too_many_modules()) history_->add_present_modules(modules_of(read_mappings(id)));
  history_->look_at(UINT64_MAX, detail_for(*incident));
  const PythonStack python = read_python_stack(memory, history_->modules(time), Address{incident->thread_pointer});
  if (!python.gap.empty()) seen_.gaps.push_back(python.gap);
  Stack stack = merge_python_stack(history_->stack(in_use(incident->stack, incident->depth), time), python);
  stack = with_backward_caller(std::move(stack), journal_->contents(), incident->call.at.place.get().stack);
  Call call = read_call(*history_, {memory, mappings}, log, incident->call, std::move(stack),
                        is_flagged ? &incident->object : nullptr);
  if (incident->trigger == journal::Trigger::Overrun) add_malloc_blocks(call, {memory, mappings});
  if (incident->trigger == journal::Trigger::Failure) add_rejection(call, *incident, *history_, symbolizer_, memory);
  call.checked_before = incident->trigger != journal::Trigger::Failure;
  if (is_rival) {
    call.rival = history_->moment(incident->rival.at);
    call.contested = history_->object(incident->object);
  }
  calls_.push_back({std::move(call), incident->tally, time});
  return true;
}

void Target::note_fault(int tid, const siginfo_t& info, const Registers& registers) {
  const journal::ThreadLog* log = log_of(tid);
  const journal::Record* call = log != nullptr ? call_in_flight(*log) : nullptr;
  faults_[tid].add({info, registers, journal::now(), call != nullptr ? std::optional(*call) : std::nullopt});
}

void Target::read_layout(int tid) {
  Process& process = seen_.process;
  std::vector<Mapping> mappings = read_mappings(tid);
  if (mappings.empty()) return;
  process.mappings = std::move(mappings);
  process.modules = in_load_order(modules_of(process.mappings), executable_of(tid));
  if (has_too_many_modules()) history_->add_present_modules(process.modules);
  if (process.identity.command.empty()) read_identity(tid, process.identity);
}

Target::ThreadStack Target::capture(int tid, const Registers& registers) {
  const LiveMemory memory(tid);
  const std::span<const Module> modules = seen_.process.modules;
  return {status_field(tid, "Name"), Unwinder(kOwnArchitecture, memory, modules).unwind(registers),
          read_python_stack(memory, modules, registers.thread_pointer)};
}

Stack Target::stack_of(const ThreadStack& thread, Detail detail) {
  return merge_python_stack(symbolize(symbolizer_, seen_.process.modules, thread.frames, Provenance::Unwound, detail),
                            thread.python);
}

void Target::note_thread(int tid) {
  const std::optional<Registers> registers = read_registers(tid);
  if (!registers) return;
  if (!has_final_layout_) read_layout(tid);
  ThreadStack& thread = stacks_[tid] = capture(tid, *registers);
  const journal::ThreadLog* log = log_of(tid);
  if (const journal::Record* record = log != nullptr ? call_in_flight(*log) : nullptr) {
    history_->look_at(crash_time_, Detail::Brief);
    thread.call = read_call(*history_, {LiveMemory(tid), seen_.process.mappings}, *log, *record,
                            from_the_call(stack_of(thread, Detail::Brief)));
  }
}

void Target::note_crash(int tid, const Fault& fault) {
  const LiveMemory memory(tid);
  Process& process = seen_.process;
  crashed_tid_ = tid;
  crash_time_ = fault.time;
  process.identity.end_time = wall_time() - clock_.seconds_between(fault.time, journal::now());
  process.stack_limit = stack_limit_of(pid_);
  for (const Module& module : process.modules) symbolizer_.salvage(module, memory);
  if (!process.modules.empty()) symbolizer_.substitute(process.modules.front(), strfmt("/proc/{}/exe", tid));

  ThreadStack& thread = stacks_[tid] = capture(tid, fault.registers);
  if (!thread.python.gap.empty()) seen_.gaps.push_back(thread.python.gap);
  Crash& crash = process.crash.emplace(crash_of(fault, pid_, process.mappings));
  crash.stack = stack_of(thread, Detail::Full);
  const auto main =
      read_layer_variable<journal::MainSpan>(journal::kMainSpanSymbol, memory, process.modules, symbolizer_);
  crash.phase = main ? phase_at(fault.time, *main, crash.stack) : phase_of(crash.stack);
  if (crash.signal == SIGABRT) crash.abort_message = abort_message(memory, process.modules);
  count_unguarded(tid);
  const Surroundings surroundings{memory, process.mappings};
  if (history_) {
    gpu_->note_crash();
    history_->look_at(fault.time, Detail::Full);
    if (const journal::ThreadLog* log = log_of(tid); log != nullptr && fault.call) {
      thread.call = read_call(*history_, surroundings, *log, *fault.call, crash.stack);
      thread.call->outcome = Call::Outcome::Crashed;
    }
  }
  seen_.heap = read_heap(process, surroundings, symbolizer_, history_ ? &*history_ : nullptr);
}

// Some runtimes leave the handler to report a fault. It is fatal if its CUDA call never returned, or it was in the
// GPU's memory, and the process then fails.
bool Target::was_abandoned(int tid, const Fault& fault) {
  const journal::ThreadLog* log = log_of(tid);
  const journal::Record* call = log != nullptr ? call_in_flight(*log) : nullptr;
  if (call != nullptr && fault.call && call->at.time == fault.call->at.time) return true;
  if (!history_ || fault.info.si_code <= 0) return false;
  history_->look_at(fault.time, Detail::Brief);
  const std::optional<Object> range = history_->range_at(Address{reinterpret_cast<uint64_t>(fault.info.si_addr)});
  return range && !range->end && range->kind != api::Kind::Registered;
}

void Target::note_certain_crash(int tid) {
  read_layout(tid);
  note_crash(tid, faults_.at(tid).last());
}

void Target::note_missing_layer(int tid) {
  const Process& process = seen_.process;
  const auto is_ours = [](const std::string& entry) { return entry.starts_with(journal::kSupervisorVariable); };
  if (!has_module(process.modules, Origin::Driver)) return;
  const bool has_layer =
      has_module(process.modules, Origin::Layer) && std::ranges::any_of(read_words(tid, "environ"), is_ours);
  if (has_layer &&
      read_layer_variable<uint8_t>(journal::kNoJournalSymbol, LiveMemory(tid), process.modules, symbolizer_) != 1)
    return;
  seen_.missed_calls = true;
  if (has_layer) {
    seen_.gaps.push_back(
        strfmt("{} could not reach culprit, so its calls were not checked. A sandbox, another network namespace or a "
               "limit on descriptors does that.",
               base_name(process.modules.front().path)));
    return;
  }
  seen_.gaps.push_back(
      strfmt("{} loaded the CUDA driver after LD_PRELOAD or {} had been removed from its environment, "
             "so its calls were not checked.",
             base_name(process.modules.front().path), journal::kSupervisorVariable));
}

void Target::count_unguarded(int tid) {
  const std::span<const Module> modules = history_ ? history_->modules(UINT64_MAX) : seen_.process.modules;
  unguarded_ = std::max(unguarded_, unguarded_allocations(LiveMemory(tid), modules));
}

// Such a thread may be inside the runtime, which only its stack shows. Each stack delays the exit a little.
bool Target::is_cut_off_by_exit(const journal::ThreadLog& log) const {
  constexpr size_t kMostStacks = 64;
  const journal::Moment& exit = journal_->contents().exit;
  return exit.time != 0 && log.ended == 0 && log.number != exit.place.get().thread && stacks_.size() < kMostStacks;
}

bool Target::has_anything_to_report(int tid) const {
  if (journal_ || !faults_.empty()) return true;
  if (tid != pid_) return false;
  const std::string maps = read_file_if_readable(strfmt("/proc/{}/maps", tid)).value_or("");
  return contains(maps, "/libcuda") || contains(maps, "/libculprit_guard");
}

bool Target::note_thread_end(int tid, int status) {
  const auto faults = faults_.find(tid);
  const bool is_crash_status = WIFSIGNALED(status) && is_crash_signal(WTERMSIG(status));
  const bool may_have_crashed =
      faults != faults_.end() && crashed_tid_ == 0 && !abort_expected_ && (status != 0 || is_ending_process(tid));
  const journal::ThreadLog* log = log_of(tid);
  const bool is_busy = log != nullptr && call_in_flight(*log) != nullptr;
  const bool is_last_chance = tid == pid_ && (!journal_ || status != 0);
  const bool is_cut_off = log != nullptr && is_cut_off_by_exit(*log);
  if (!has_final_layout_ && (may_have_crashed || is_crash_status || is_busy || is_cut_off || is_last_chance)) {
    read_layout(tid);
    has_final_layout_ = status != 0 || is_cut_off;
  }
  if (tid == pid_ && !journal_) note_missing_layer(tid);
  if (tid == pid_) count_unguarded(tid);

  std::optional<Fault> fatal;
  const std::optional<Registers> registers = may_have_crashed ? read_registers(tid) : std::nullopt;
  if (registers) {
    const LiveMemory memory(tid);
    fatal = faults->second.fatal(*registers,
                                 Unwinder(kOwnArchitecture, memory, seen_.process.modules).unwind(*registers), status);
    const Fault& last = faults->second.last();
    if (!fatal && status != 0 && was_abandoned(tid, last))
      fatal = Fault{last.info, last.registers, last.time, last.call, true};
  }
  if (fatal) {
    note_crash(tid, *fatal);
  } else if (is_crash_status || is_busy || is_cut_off) {
    note_thread(tid);
  }
  if (faults != faults_.end()) faults_.erase(faults);
  return fatal.has_value();
}

void Target::assume_crash(int signal) {
  if (seen_.process.crash || abort_expected_) return;
  Crash& crash = seen_.process.crash.emplace(Crash{.signal = signal});
  const std::vector<int> busy = busy_threads();
  if (busy.empty()) return;
  // Nothing says which thread it was. A call that crashes does so at once, so the latest is the likeliest.
  crashed_tid_ = std::ranges::max(busy, {}, [&](int tid) { return log_of(tid)->last_call().at.time.get(); });
  const journal::ThreadLog& log = *log_of(crashed_tid_);
  const journal::Record* record = call_in_flight(log);
  if (record == nullptr) return;
  history_->look_at(UINT64_MAX, Detail::Full);
  Moment moment = history_->moment(record->at);
  crash.stack = moment.stack;
  crash.phase = moment.phase;
  Call& call = stacks_[crashed_tid_].call.emplace(
      read_call(*history_, {LiveMemory(0), {}}, log, *record, std::move(moment.stack)));
  call.outcome = Call::Outcome::Crashed;
}

std::vector<int> Target::busy_threads() const {
  std::vector<int> tids;
  if (!journal_) return tids;
  for (const journal::ThreadLog& log : in_use(journal_->contents().threads, journal_->contents().thread_count)) {
    if (log.ended == 0 && call_in_flight(log) != nullptr) tids.push_back(log.tid);
  }
  return tids;
}

}  // namespace culprit
