// All that the layer exports. None of it is a CUDA name, so a machine without a driver still seems to have none.
// NOLINTBEGIN(bugprone-reserved-identifier)
#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "layer/framework_allocators.h"
#include "layer/hooks.h"
#include "layer/imports.h"
#include "layer/jumps.h"
#include "layer/keep_errno.h"
#include "layer/python.h"
#include "layer/session.h"
#include "layer/supervisor_link.h"

#define CULPRIT_EXPORT extern "C" [[gnu::visibility("default")]]

namespace culprit::layer {
namespace {

using Main = int(int, char**, char**);

Main* program_main = nullptr;

template <typename Function>
Function* next_definition(const char* name) {
  return reinterpret_cast<Function*>(find_next_exported(name));
}

// Looked up early, because a signal handler may call them.
void (*next_exit)(int) = nullptr;
int (*next_dladdr)(const void*, Dl_info*) = nullptr;

using Jump = void(void*, int);
constexpr auto kJumps = std::to_array<const char*>({"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"});
std::array<Jump*, kJumps.size()> next_jumps{};

[[gnu::constructor]] void on_modules_loaded() {
  const KeepErrno keep;
  remember_supervisor();
  hook_new_modules();
  find_python();
  hook_framework_allocators();
  note_new_modules();
}

[[gnu::constructor]] void find_next_definitions() {
  next_exit = next_definition<void(int)>("exit");
  next_dladdr = next_definition<int(const void*, Dl_info*)>("dladdr");
  for (size_t i = 0; i < kJumps.size(); ++i) next_jumps[i] = next_definition<Jump>(kJumps[i]);
}

[[noreturn]] void jump(size_t index, void* target, int value) {
  note_jump();
  if (next_jumps[index] == nullptr) find_next_definitions();
  next_jumps[index](target, value);
  __builtin_unreachable();
}

}  // namespace

// Reports find the phase by this name.
extern "C" CULPRIT_AROUND_PROGRAM int culprit_run_main(int count, char** words, char** environment) {
  note_main();
  const int status = program_main(count, words, environment);
  note_exit({});
  return status;
}

// The start-up code of every library and program calls this profiling hook, if it exists, after all modules of a load
// are relocated and before the module's constructors.
CULPRIT_EXPORT void __gmon_start__() { on_modules_loaded(); }

CULPRIT_EXPORT CULPRIT_AROUND_PROGRAM int __libc_start_main(Main* main, int count, char** words, void* init, void* fini,
                                                            void* loader_fini, void* stack_end) {
  program_main = main;
  return next_definition<decltype(__libc_start_main)>("__libc_start_main")(culprit_run_main, count, words, init, fini,
                                                                           loader_fini, stack_end);
}

// An atexit handler would run after the program's own destructors.
CULPRIT_EXPORT CULPRIT_AROUND_PROGRAM void exit(int status) noexcept {
  note_exit(calling_frame());
  if (next_exit == nullptr) find_next_definitions();
  next_exit(status);
  __builtin_unreachable();
}

// Under other names here, because <setjmp.h> may rename them.
CULPRIT_EXPORT void culprit_longjmp(void* target, int value) asm("longjmp");
CULPRIT_EXPORT void culprit_bsd_longjmp(void* target, int value) asm("_longjmp");
CULPRIT_EXPORT void culprit_siglongjmp(void* target, int value) asm("siglongjmp");
CULPRIT_EXPORT void culprit_checked_longjmp(void* target, int value) asm("__longjmp_chk");
void culprit_longjmp(void* target, int value) { jump(0, target, value); }
void culprit_bsd_longjmp(void* target, int value) { jump(1, target, value); }
void culprit_siglongjmp(void* target, int value) { jump(2, target, value); }
void culprit_checked_longjmp(void* target, int value) { jump(3, target, value); }

// Programs find a library's folder from the address of one of its functions.
CULPRIT_EXPORT int dladdr(const void* address, Dl_info* info) noexcept {
  if (next_dladdr == nullptr) find_next_definitions();
  if (next_dladdr == nullptr) return 0;
  const Hook* hook = hook_at(reinterpret_cast<uint64_t>(address));
  if (hook == nullptr || hook->real == 0) return next_dladdr(address, info);
  const int found = next_dladdr(reinterpret_cast<void*>(hook->real), info);
  info->dli_sname = symbol_of(*hook);
  info->dli_saddr = const_cast<void*>(address);
  return found;
}

// For the pytest plugin and the Jupyter kernel: see cli/checkpoints.h. The caller closes the descriptor.
CULPRIT_EXPORT int culprit_checkpoint(int step_failed) { return request_checkpoint(step_failed != 0); }

// GCC's AddressSanitizer refuses to start unless it is the first library. The layer defines nothing that it needs.
CULPRIT_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }

}  // namespace culprit::layer
// NOLINTEND(bugprone-reserved-identifier)
