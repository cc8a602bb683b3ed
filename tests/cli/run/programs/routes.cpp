// routes LIBRARY dlsym|lookup: opens the driver by that name, says what it has, and uses a destroyed event.
#include <dlfcn.h>

#include <cstdio>
#include <string>

#include "cuda_api.h"

int main(int, char** argv) {
  if (dlsym(RTLD_DEFAULT, "cuInit") != nullptr) std::puts("a driver before dlopen");
  void* driver = dlopen(argv[1], RTLD_LAZY);
  if (driver == nullptr) return std::puts("no driver"), 0;
  const auto exported = [&](const char* name) { return dlsym(driver, name); };
  const auto find = [&](const std::string& name, const char* suffix = "") {
    void* function = exported((name + suffix).c_str());
    if (argv[2] == std::string("lookup")) {
      reinterpret_cast<decltype(&cuGetProcAddress_v2)>(exported("cuGetProcAddress_v2"))(name.c_str(), &function, 13000, 0, nullptr);
    }
    return function;
  };
  // The second is a query, which has another kind of stand-in.
  for (const char* name : {"cuInit", "cuCtxGetCurrent"}) {
    Dl_info home{};
    dladdr(find(name), &home);
    std::printf("%s in %s; one address %d\n", home.dli_sname, home.dli_fname, find(name) == exported(name));
  }
  std::printf("lacks %d; future %d\n", find("cuArrayDestroy") == nullptr,
              reinterpret_cast<decltype(&cuFutureFunction)>(find("cuFutureFunction"))(41));

  Context context = nullptr;
  Event event = nullptr;
  reinterpret_cast<decltype(&cuInit)>(find("cuInit"))(0);
  reinterpret_cast<decltype(&cuDevicePrimaryCtxRetain)>(find("cuDevicePrimaryCtxRetain"))(&context, 0);
  reinterpret_cast<decltype(&cuCtxSetCurrent)>(find("cuCtxSetCurrent"))(context);
  reinterpret_cast<decltype(&cuEventCreate)>(find("cuEventCreate"))(&event, 0);
  reinterpret_cast<decltype(&cuEventDestroy_v2)>(find("cuEventDestroy", "_v2"))(event);
  std::fflush(stdout);
  reinterpret_cast<decltype(&cuEventRecord)>(find("cuEventRecord"))(event, nullptr);
}
