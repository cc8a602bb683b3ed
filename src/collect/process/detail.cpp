#include "collect/process/detail.h"

#include "collect/stack/modules.h"

namespace culprit {

Stack symbolize(Symbolizer& symbolizer, std::span<const Module> modules, std::span<const RawFrame> frames,
                Provenance provenance, Detail detail) {
  if (detail == Detail::Full) return symbolizer.symbolize(modules, frames, provenance);
  // The frames stay together, because a tail call shows only against the frame above it.
  std::vector<Module> wanted;
  for (const RawFrame& raw : frames) {
    const Module* module = module_at(modules, raw.pc);
    if (module == nullptr || module_at(wanted, raw.pc) != nullptr) continue;
    const Origin origin = origin_of_module(module->path);
    if (origin == Origin::User || origin == Origin::Runtime) wanted.push_back(*module);
  }
  Stack stack = symbolizer.symbolize(wanted, frames, provenance);
  for (Frame& frame : stack) {
    const Module* module = frame.module.empty() ? module_at(modules, *frame.address) : nullptr;
    if (module == nullptr) continue;
    frame.module = module->path;
    frame.offset = *frame.address - module->range.start;
  }
  std::erase_if(stack, [](const Frame& frame) { return frame.module.empty(); });
  return stack;
}

}  // namespace culprit
