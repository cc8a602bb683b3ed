#include "layer/session.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "layer/depot.h"
#include "layer/hooks.h"
#include "layer/imports.h"
#include "layer/jumps.h"
#include "layer/keep_errno.h"
#include "layer/loaded_elf.h"
#include "layer/quarantine.h"
#include "layer/supervisor_link.h"

namespace culprit::layer {

extern "C" {
[[gnu::visibility("default")]] journal::MainSpan culprit_main_span{};
[[gnu::visibility("default")]] journal::Shared<uint8_t> culprit_has_no_journal;
}

// What pthread_atfork calls, which old glibc has only in libpthread.
int register_fork_handlers(void (*before)(), void (*in_parent)(), void (*in_child)(),
                           void* module) asm("__register_atfork");

namespace {

using journal::Journal;
using journal::Shared;

// A moment that is kept outside the journal, because it comes before the journal or must outlive it in a fork.
struct Milestone {
  uint64_t time = 0;
  journal::Place place{};
  size_t depth = 0;
  std::array<uint64_t, kCapturedFrames> stack{};
  SavedPythonStack python;

  void mark(Frame frame, uint16_t function = 0) {
    time = journal::now();
    place = {0, -1, function, this_thread.log != nullptr ? this_thread.log->number.get() : uint16_t{0}};
    depth = walk_stack(frame, stack);
  }

  void copy_to(Journal& journal, journal::Moment& moment) const {
    if (time == 0) return;
    journal::Place interned = place;
    interned.stack = python.with_native(journal, intern(journal, std::as_bytes(std::span(stack).first(depth))));
    moment.place = interned;
    moment.time = time;
  }
};

alignas(128) Shared<uint64_t> lock_word;  // the address of its holder's ThreadState
alignas(128) Shared<Journal*> open_journal;
uint64_t modules_seen = 0;
uint16_t last_thread_number = 1;
Shared<uint8_t> has_fork_handlers;
bool forked_after_init = false;
Milestone init_milestone;
Milestone fork_milestone;
Milestone exit_milestone;

// A relative path means nothing to the supervisor, which resolves any links. These are system calls, because a
// sanitizer intercepts the C library's functions.
uint32_t intern_path(Journal& journal, const char* name) {
  if (*name == '/') return intern(journal, name);
  static std::array<char, PATH_MAX> path;  // the loader's lock guards it
  if (*name == '\0') {
    const long size = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.data(), path.size() - 1);
    path[std::max(size, 0L)] = '\0';
    return intern(journal, size > 0 ? path.data() : "/proc/self/exe");
  }
  const long start = syscall(SYS_getcwd, path.data(), path.size());
  const size_t size = std::strlen(name) + 1;
  if (start <= 0 || start + size > path.size() || std::string_view(name).find('/') == std::string_view::npos)
    return intern(journal, name);
  path[start - 1] = '/';
  std::memcpy(path.data() + start, name, size);
  return intern(journal, path.data());
}

void record_module(Journal& journal, const dl_phdr_info& info, uint64_t time) {
  const LoadedElf module(info);
  const uint32_t path = intern_path(journal, info.dlpi_name);
  const uint32_t count = std::min<uint32_t>(journal.module_count, journal.modules.size());
  for (uint32_t i = count; i-- > 0;) {
    const journal::LoadedModule& known = journal.modules[i];
    if (known.start == module.start() && known.path == path) return;
    if (known.start < module.end() && module.start() < known.start + known.size) break;
  }
  if (count == journal.modules.size()) {
    journal.shortages.set_bits(journal::kModulesFull);
    return;
  }
  journal.modules[count] = {module.start(), module.end() - module.start(), time, path};
  journal.module_count.publish(count + 1);
}

// The parent's journal is shared memory, so the child must have its own.
void after_fork_in_child() {
  const KeepErrno keep;
  if (Journal* journal = open_journal) munmap(journal, sizeof *journal);
  open_journal = nullptr;
  culprit_has_no_journal = 0;
  lock_word = 0;
  modules_seen = 0;
  last_thread_number = 1;
  forked_after_init = init_milestone.time != 0;
  inside_main = culprit_main_span.start != 0 && culprit_main_span.end == 0;
  queries_pass = inside_main != 0 && !forked_after_init;
  cleared_on_fork.is_intact = 1;
  this_thread = {};
  abandon_quarantine();
  forget_stacks();
}

// In a child of _Fork or clone, whose making was not seen.
void notice_raw_fork() {
  if (has_fork_handlers.acquire() == 0 || cleared_on_fork.is_intact.replace_if(0, 1) != 0) return;
  const KeepErrno keep;
  // If this is a new thread, the one that forked still points into the journal. It is left with memory of its own.
  if (Journal* journal = open_journal; journal != nullptr && this_thread.log == nullptr) {
    constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (mmap(journal, sizeof *journal, PROT_READ | PROT_WRITE, kFlags, -1, 0) != MAP_FAILED) open_journal = nullptr;
  }
  fork_milestone = {journal::now(),
                    {0, -1, 0, this_thread.log != nullptr ? this_thread.log->number.get() : uint16_t{1}}};
  after_fork_in_child();
}

void before_fork() {
  notice_raw_fork();
  if (init_milestone.time == 0 || this_thread.locked) return;
  const Frame frame = calling_frame();
  Milestone milestone;
  milestone.mark(frame);
  milestone.python.capture();
  const ScopedLock lock;
  fork_milestone = milestone;
}

void at_thread_end(void*) {
  notice_raw_fork();
  if (this_thread.log != nullptr) this_thread.log->ended = journal::now();
}

// The lookups take the loader's lock, so they must not be made under the layer's.
void watch_for_thread_end() {
  using CreateKey = int(pthread_key_t*, void (*)(void*));
  using SetSpecific = int(pthread_key_t, const void*);
  static pthread_key_t key;
  static Shared<SetSpecific*> set_specific;
  if (set_specific.acquire() == nullptr) {
    auto* create = find_function<CreateKey>("pthread_key_create");
    auto* set = find_function<SetSpecific>("pthread_setspecific");
    const ScopedLock lock;
    if (set_specific.get() == nullptr && create != nullptr && create(&key, at_thread_end) == 0)
      set_specific.publish(set);
  }
  if (auto* set = set_specific.acquire()) set(key, this_thread.log);
}

Journal* start_journal() {
  if (has_fork_handlers == 0) {
    register_fork_handlers(before_fork, nullptr, after_fork_in_child, nullptr);
    cleared_on_fork.is_intact.publish(1);
    madvise(&cleared_on_fork, sizeof cleared_on_fork, MADV_WIPEONFORK);
    has_fork_handlers.publish(1);
  }
  Journal* journal = request_journal();
  culprit_has_no_journal = journal == nullptr;
  if (journal == nullptr) return nullptr;
  journal->object_count = 1;
  journal->main_time = culprit_main_span.start;
  journal->forked = forked_after_init;
  init_milestone.copy_to(*journal, journal->init);
  fork_milestone.copy_to(*journal, journal->fork);
  exit_milestone.copy_to(*journal, journal->exit);
  open_journal.publish(journal);
  return journal;
}

// The logs of threads that have ended are kept for the report, until there are many.
journal::ThreadLog* claim_log(Journal& journal) {
  constexpr uint32_t kKeptLogs = 256;
  const uint32_t count = std::min<uint32_t>(journal.thread_count, Journal::kThreads);
  journal::ThreadLog* oldest = nullptr;
  for (journal::ThreadLog& log : std::span(journal.threads).first(count < kKeptLogs ? 0 : count)) {
    if (log.ended != 0 && (oldest == nullptr || log.ended < oldest->ended)) oldest = &log;
  }
  if (oldest != nullptr) {
    journal.retired_driver_calls.add(oldest->driver_calls());
    oldest->ended = oldest->call_count = oldest->library_call_count = 0;
    oldest->context = journal::Reference{};
    oldest->live_handles = {};
    return oldest;
  }
  if (count == Journal::kThreads || stack_cache_for(count) == nullptr) return nullptr;
  journal.thread_count = count + 1;
  return &journal.threads[count];
}

}  // namespace

ScopedLock::ScopedLock() {
  this_thread.locked = true;
  for (unsigned spins = 0; lock_word != 0 || lock_word.replace_if(0, reinterpret_cast<uint64_t>(&this_thread)) != 0;
       ++spins) {
    if (spins > 100) sched_yield();
  }
}

ScopedLock::~ScopedLock() {
  lock_word.publish(0);
  this_thread.locked = false;
}

void break_lock() {
  forget_stacks();
  this_thread.locked = false;
  if (lock_word != reinterpret_cast<uint64_t>(&this_thread)) return;
  this_thread.journal->shortages.set_bits(journal::kHalfUpdated);
  std::ranges::fill(this_thread.journal->unfollowed, UINT64_MAX);
  lock_word.publish(0);
}

bool join_session() {
  if (culprit_has_no_journal != 0) return false;
  const KeepErrno keep;
  {
    const ScopedLock lock;
    Journal* journal = open_journal != nullptr || culprit_has_no_journal != 0 ? open_journal.get() : start_journal();
    if (journal == nullptr) return false;
    journal::ThreadLog* log = claim_log(*journal);
    if (log == nullptr) {
      // What this thread creates goes unseen, so no dead handle is sure any more.
      journal->shortages.set_bits(journal::kThreadsFull);
      std::ranges::fill(journal->unfollowed, UINT64_MAX);
      return false;
    }
    log->tid = static_cast<int32_t>(syscall(SYS_gettid));
    if (last_thread_number == UINT16_MAX) last_thread_number = 1;
    log->number = log->tid == getpid() ? uint16_t{1} : ++last_thread_number;
    set_device(*log, -1);
    this_thread.journal = journal;
    this_thread.stacks = stack_cache_for(log - journal->threads.data());
    this_thread.log = log;
  }
  watch_for_thread_end();
  note_new_modules();
  return true;
}

Journal* journal_if_open() {
  notice_raw_fork();
  return open_journal.acquire();
}

void repair_session(Frame caller) {
  notice_raw_fork();
  if (this_thread.jumped && !this_thread.locked) settle_jump(caller);
}

void note_new_modules() {
  notice_raw_fork();
  Journal* journal = open_journal.acquire();
  if (journal == nullptr) return;
  const uint64_t time = journal->module_count == 0 ? 0 : exact_time(*journal);
  for_each_new_module(modules_seen, [&](const dl_phdr_info& info) { record_module(*journal, info, time); });
  if (hooking_failed()) journal->shortages.set_bits(journal::kHookFailed);
}

void note_main() {
  const ScopedLock lock;
  culprit_main_span.start = journal::now();
  if (Journal* journal = open_journal) journal->main_time = culprit_main_span.start;
  inside_main = 1;
  queries_pass = forked_after_init ? 0 : 1;
}

void note_exit(Frame frame) {
  notice_raw_fork();
  if (this_thread.locked || inside_main == 0) return;
  // First, so that a call which finds main over is later than this.
  Milestone milestone;
  milestone.mark(frame);
  if (inside_main.replace_if(1, 0) != 1) return;
  queries_pass = 0;
  const ScopedLock lock;
  exit_milestone = milestone;
  culprit_main_span.end = milestone.time;
  if (Journal* journal = open_journal) exit_milestone.copy_to(*journal, journal->exit);
}

void note_init(Journal& journal, const journal::Moment& moment, Frame frame) {
  if (journal.init.time != 0) return;
  Milestone milestone;
  milestone.mark(frame, moment.place.get().function);
  milestone.python.capture();
  const ScopedLock lock;
  init_milestone = milestone;
  init_milestone.copy_to(journal, journal.init);
}

}  // namespace culprit::layer
