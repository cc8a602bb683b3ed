// Under cuRAND's names, a library that makes several driver calls inside one of its own, and may call back in between.
#include "cuda_api.h"

namespace {

// So deep that the native frames which the layer keeps are the same for every caller.
int create(Event* event, int depth = 40) { return depth > 0 ? create(event, depth - 1) : cuEventCreate(event, 0); }

}  // namespace

extern "C" int curandCreateGenerator(void** generator, int /*type*/) {
  static int state = 0;
  return *generator = &state, 0;
}

extern "C" int curandGenerate(void* /*generator*/, Event* three_events, void (*callback)()) {
  create(&three_events[0]);
  create(&three_events[1]);
  if (callback != nullptr) callback();
  return create(&three_events[2]);
}

// The layer knows no such function, so it does not see this call begin.
extern "C" int create_unseen(Event* event) { return create(event); }
