// Under cuRAND's names, a library that makes several driver calls inside one of its own, and may call back in between.
#include "cuda_api.h"

extern "C" int curandCreateGenerator(void** generator, int /*type*/) {
  static int state = 0;
  return *generator = &state, 0;
}

extern "C" int curandGenerate(void* /*generator*/, Event* three_events, void (*callback)()) {
  cuEventCreate(&three_events[0], 0);
  cuEventCreate(&three_events[1], 0);
  if (callback != nullptr) callback();
  return cuEventCreate(&three_events[2], 0);
}
