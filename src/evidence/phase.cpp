#include "evidence/phase.h"

#include <array>

#include "base/format.h"
#include "base/pattern.h"
#include "evidence/names.h"

namespace culprit {

std::string_view id_of(Phase phase) {
  constexpr std::array<std::string_view, 6> kIds = {"unknown", "before-main", "main", "dlopen", "dlclose", "exit"};
  return kIds.at(static_cast<size_t>(phase));
}

Phase phase_of(const Stack& stack) {
  static const Pattern kExit(
      "(__GI_)?(exit|__run_exit_handlers|_dl_fini)|_?Py_Finalize(Ex)?|Py_Exit|i?jl_atexit_hook|JVM_Halt|"
      "java\\.lang\\.Shutdown\\..*|_?execute_onexit_table|LdrShutdownProcess");
  static const Pattern kUnload("_*(GI__)?(dlclose|dl_close(_worker)?|dlclose_doit)");
  static const Pattern kLoad("_*(dlopen(_implementation|_doit)?|dl_open(_worker(_begin)?)?)|LdrLoadDll");
  static const Pattern kConstructor(
      "_dl_init(_internal)?|_dl_start_user|call_init|__libc_csu_init|_GLOBAL__(sub_)?I_.*|"
      "__static_initialization_and.*|__cxx_global_var_init.*|__do_global_ctors_aux|_initterm");
  static const Pattern kDestructor("__cxa_finalize|__do_global_dtors_aux|__tcf_\\d+");
  static const Pattern kDecoration("@|\\.(part|isra|constprop|cold|lto_priv)\\b");
  bool in_constructor = false;
  bool in_destructor = false;
  bool in_main = false;
  Phase dynamic = Phase::Unknown;
  for (const Frame& frame : stack) {
    if (frame.python) continue;
    const std::string name = bare_name(frame.function.substr(0, kDecoration.position_in(frame.function)));
    if (kExit.matches(name)) return Phase::Exit;
    if (kUnload.matches(name)) dynamic = Phase::Unloading;
    if (kLoad.matches(name)) dynamic = Phase::Loading;
    in_constructor =
        in_constructor || kConstructor.matches(name) || contains(frame.function, "dynamic initializer for");
    in_destructor = in_destructor || kDestructor.matches(name) || contains(frame.function, "dynamic atexit destructor");
    in_main = in_main || name == "main" || name == "culprit_run_main" || name == "Py_RunMain";
  }
  if (dynamic != Phase::Unknown) return dynamic;
  if (in_destructor) return Phase::Exit;
  if (in_main) return Phase::Main;
  // A stripped loader has no names, but only start-up code has the loader as its outermost frame.
  const bool from_loader = !stack.empty() && base_name(stack.back().module).starts_with("ld-");
  return in_constructor || from_loader ? Phase::BeforeMain : Phase::Unknown;
}

}  // namespace culprit
