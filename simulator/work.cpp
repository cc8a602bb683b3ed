// Streams, events, kernels and graphs.
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "driver.h"

namespace {

std::atomic<int> object_count = 0;
std::pair<void (*)(void*), void*> host_function;

struct Counted : Resource {
  Counted() : Resource(current_context) { ++object_count; }
  ~Counted() override { --object_count; }
};

}  // namespace

struct StreamState : Counted {};
struct EventState : Counted {};

struct FunctionState : Resource {
  explicit FunctionState(const char* name) : Resource(nullptr), fails(strncmp(name, "failing", 7) == 0) {}
  bool fails;
  Context home = current_context;
};

struct ModuleState : Resource {
  ModuleState() : Resource(current_context) {}
  std::vector<std::unique_ptr<FunctionState>> functions;
};

struct NodeState : Resource {
  NodeState() : Resource(nullptr) {}
};

struct GraphState : NodeState {
  std::vector<std::unique_ptr<NodeState>> nodes;
};

struct GraphExecState : NodeState {};

namespace {

constexpr std::array<size_t, 2> kParameterSizes = {8, 4};

Context context_of(Stream stream) {
  return reinterpret_cast<uintptr_t>(stream) <= 2 ? current_context : stream->context();
}

template <typename State>
int create(State** handle) {
  const int error = enter_context();
  if (error == 0) *handle = new State;
  return error;
}

int use(const Resource* resource) {
  if (const int error = enter()) return error;
  return resource == nullptr ? kInvalidHandle : (resource->context(), 0);
}

int destroy(const Resource* resource) {
  const int error = use(resource);
  if (error == 0) delete resource;
  return error;
}

int launch(Function function, Stream stream, void** arguments) {
  if (const int error = enter_context()) return error;
  if (use(function) != 0 || function->home != context_of(stream)) return kInvalidHandle;
  if (arguments == nullptr) return kInvalidValue;
  for (size_t i = 0; i < kParameterSizes.size(); ++i) {
    [[maybe_unused]] const char first = *static_cast<volatile char*>(arguments[i]);
  }
  if (constexpr int kAssertion = 710; function->fails) current_context->pending_error = kAssertion;
  lend_managed_memory(true);
  return 0;
}

}  // namespace

int synchronize() {
  if (host_function.first != nullptr) std::exchange(host_function.first, nullptr)(host_function.second);
  lend_managed_memory(false);
  if (current_context->pending_error != 0) current_context->error = current_context->pending_error.load();
  return current_context->error;
}

int simulatedObjectCount() { return object_count; }

int cuCtxSynchronize() { return cuStreamSynchronize(nullptr); }
int cuStreamCreate(Stream* stream, unsigned) { return create(stream); }
int cuStreamDestroy_v2(Stream stream) { return destroy(stream); }
int cuStreamSynchronize_ptsz(Stream stream) { return cuStreamSynchronize(stream); }

int cuStreamSynchronize(Stream stream) {
  if (const int error = enter_context()) return error;
  return context_of(stream), synchronize();
}

int cuStreamWaitEvent(Stream stream, Event event, unsigned) { return context_of(stream), use(event); }
int cuEventCreate(Event* event, unsigned) { return create(event); }
int cuEventDestroy_v2(Event event) { return destroy(event); }
int cuEventSynchronize(Event event) {
  return use(event) != 0 || current_context == nullptr ? use(event) : synchronize();
}

int cuEventRecord(Event event, Stream stream) {
  if (const int error = use(event)) return error;
  if (context_of(stream) == nullptr) return kInvalidContext;
  return event->context() == context_of(stream) ? 0 : kInvalidHandle;
}

int cuEventElapsedTime(float* milliseconds, Event start, Event end) {
  *milliseconds = 0;
  return use(start) == 0 && use(end) == 0 && start->context() == end->context() ? 0 : kInvalidHandle;
}

int cuModuleLoadData(Module* module, const void*) { return create(module); }
int cuModuleUnload(Module module) { return destroy(module); }

int cuModuleGetFunction(Function* function, Module module, const char* name) {
  const int error = use(module);
  if (error == 0) *function = module->functions.emplace_back(new FunctionState(name)).get();
  return error;
}

int cuModuleGetTexRef(void** reference, Module module, const char*) { return *reference = module, use(module); }

int cuFuncGetParamInfo(Function, size_t index, size_t* offset, size_t* size) {
  if (index >= kParameterSizes.size()) return kInvalidValue;
  return *offset = 8 * index, *size = kParameterSizes[index], 0;
}

int cuLaunchKernel(Function function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Stream stream, void** arguments, void**) {
  return launch(function, stream, arguments);
}

int cuLaunchKernelEx(const LaunchConfig* config, Function function, void** arguments, void**) {
  return launch(function, config->stream, arguments);
}

int cuLaunchHostFunc(Stream, void (*function)(void*), void* data) {
  return host_function = {function, data}, enter_context();
}

int cuGraphCreate(Graph* graph, unsigned) { return create(graph); }
int cuGraphDestroy(Graph graph) { return destroy(graph); }

int cuGraphAddEmptyNode(Node* node, Graph graph, const Node* dependencies, size_t count) {
  if (const int error = use(graph)) return error;
  for (size_t i = 0; i < count; ++i) use(dependencies[i]);
  *node = graph->nodes.emplace_back(new NodeState).get();
  return 0;
}

int cuGraphInstantiateWithFlags(GraphExec* exec, Graph graph, uint64_t) {
  return use(graph) != 0 ? kInvalidValue : create(exec);
}
int cuGraphLaunch(GraphExec exec, Stream stream) { return context_of(stream), use(exec); }
int cuGraphExecDestroy(GraphExec exec) { return destroy(exec); }
