#include "layer/python.h"

#include <dlfcn.h>

#include <array>
#include <cstring>

#include "layer/autograd.h"
#include "layer/imports.h"

namespace culprit::layer {
namespace {

std::optional<PythonInterpreter> interpreter_in(const LoadedElf& module) {
  const auto address_of = [&](std::string_view name, int type = STT_FUNC) {
    const Elf64_Sym* symbol = module.exported(name, type);
    return symbol != nullptr ? reinterpret_cast<void*>(module.bias() + symbol->st_value) : nullptr;
  };
  void* state_of_this_thread = address_of("PyGILState_GetThisThreadState");
  if (state_of_this_thread == nullptr) return std::nullopt;
  void* is_initialized = address_of("Py_IsInitialized");
  const Elf64_Sym* runtime_symbol = module.exported("_PyRuntime", STT_OBJECT);
  if (is_initialized == nullptr || runtime_symbol == nullptr) return std::nullopt;
  const uint64_t runtime = module.bias() + runtime_symbol->st_value;
  const auto* version = static_cast<const uint32_t*>(address_of("Py_Version", STT_OBJECT));
  const int minor = python_minor(version != nullptr ? std::optional(*version) : std::nullopt,
                                 address_of("Py_NewRef") != nullptr, address_of("PyFrame_GetCode") != nullptr);
  std::array<uint64_t, kPythonOffsetWords> offsets{};
  if (minor >= kFirstSelfDescribingPython) {
    std::memcpy(offsets.data(), reinterpret_cast<const void*>(runtime), sizeof offsets);
  } else if (address_of("_Py_ForgetReference") != nullptr) {
    // A build with --with-trace-refs, whose objects have a longer header.
    return std::nullopt;
  }
  const std::optional<PythonLayout> layout = python_layout(minor, offsets);
  if (!layout) return std::nullopt;
  return PythonInterpreter{*layout, reinterpret_cast<int (*)()>(is_initialized),
                           reinterpret_cast<uint64_t (*)()>(state_of_this_thread), runtime, runtime_symbol->st_size};
}

}  // namespace

void find_python() {
  static uint64_t seen = 0;
  static PythonInterpreter interpreter;
  const bool is_start_up = seen == 0;
  const char* found_in = nullptr;
  for_each_new_module(seen, [&](const dl_phdr_info& info) {
    const LoadedElf module(info);
    if (python_interpreter.get() != nullptr || found_in != nullptr) return hook_autograd(module);
    if (const std::optional<PythonInterpreter> found = interpreter_in(module)) {
      interpreter = *found;
      found_in = info.dlpi_name;
    }
  });
  if (found_in == nullptr) return;
  // The layer will call into it, so a library that the program loaded by itself must never be unloaded.
  auto* open = is_start_up ? nullptr : find_function<void*(const char*, int)>("dlopen");
  if (is_start_up || (open != nullptr && open(found_in, RTLD_LAZY | RTLD_NOLOAD) != nullptr))
    python_interpreter.publish(&interpreter);
}

}  // namespace culprit::layer
