// hardships STEP...: conditions under which culprit must still see, or say that it cannot. Each step is done in turn, and
// the status is that of the first that fails.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "cuda_api.h"

namespace {

using namespace std::chrono_literals;

int misuse() {
  Event event = nullptr;
  cudaEventCreate(&event);
  cuEventDestroy_v2(event);
  cuEventRecord(event, nullptr);
  return 0;
}

int limit(decltype(RLIMIT_AS) resource, rlim_t value) {
  const rlimit limits{value, value};
  return setrlimit(resource, &limits);
}

int use_up_descriptors(bool leave_one) {
  limit(RLIMIT_NOFILE, 64);
  while (open("/dev/null", O_RDONLY) >= 0) continue;
  return leave_one ? close(63) : 0;
}

// Two libraries take turns at one address, and then a third makes the mistake there.
int load_many_libraries() {
  for (int i = 0; i < 8400; ++i) dlclose(dlopen(i % 2 == 0 ? "libfirst.so" : "libsecond.so", RTLD_NOW));
  return reinterpret_cast<int (*)()>(dlsym(dlopen("liblate_plugin.so", RTLD_NOW), "misuse_in_plugin"))();
}

// After this, the layer estimates the times of the thread's calls.
void make_calls_in_a_burst(Event event) {
  for (int i = 0; i < 1000; ++i) cuEventRecord(event, nullptr);
}

int misuse_after_a_pause() {
  Event event = nullptr;
  cudaEventCreate(&event);
  make_calls_in_a_burst(event);
  std::this_thread::sleep_for(1s);
  cuEventDestroy_v2(event);
  cuEventRecord(event, nullptr);
  return 0;
}

// The stacks of its calls must be read with the library that is at that address by then.
int misuse_in_a_library_that_another_thread_loads() {
  Event event = nullptr;
  cudaEventCreate(&event);
  void* library = dlopen("libfirst.so", RTLD_NOW);
  make_calls_in_a_burst(event);
  std::thread([&] { dlclose(library), library = dlopen("liblate_plugin.so", RTLD_NOW); }).join();
  return reinterpret_cast<int (*)()>(dlsym(library, "misuse_in_plugin"))();
}

sigjmp_buf prompt;

// As an interpreter goes back to its prompt on Ctrl-C.
int jump_out_of_call() {
  Stream stream = nullptr;
  cuStreamCreate(&stream, 0);
  std::signal(SIGUSR1, [](int) { siglongjmp(prompt, 1); });
  if (sigsetjmp(prompt, 1) == 0) {
    simulateInsideNextCall([] { raise(SIGUSR1); });
    cuStreamSynchronize(stream);
    return 1;
  }
  std::thread([&] { cudaSetDevice(0), cuStreamDestroy_v2(stream); }).join();
  return 0;
}

// As the PTX compiler may. The call returns, and what it creates must be known.
int jump_within_call() {
  simulateInsideNextCall([] {
    if (sigsetjmp(prompt, 0) == 0) siglongjmp(prompt, 1);
    cuCtxSynchronize();
  });
  Event event = nullptr;
  cuEventCreate(&event, 0);
  cuEventDestroy_v2(event);
  cuEventRecord(event, nullptr);
  return 0;
}

// The child's destruction must not reach the parent's records.
int clone_without_handlers() {
  Event event = nullptr;
  cudaEventCreate(&event);
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    for (int i = 0; i < 100; ++i) cuEventRecord(event, nullptr);
    cuEventDestroy_v2(event);
    std::exit(0);
  }
  wait(nullptr);
  return cuEventRecord(event, nullptr);
}

// Whether `wait` times out after 200 ms, as it should, although signals that are ignored keep coming.
int wait_through_signals(bool (*times_out)()) {
  std::signal(SIGUSR2, SIG_IGN);
  const int child = fork();
  if (child == 0) {
    const int parent = getppid();
    for (int i = 0; i < 1000 && kill(parent, i % 2 == 0 ? SIGUSR2 : SIGWINCH) == 0; ++i) usleep(20'000);
    _exit(0);
  }
  const auto start = std::chrono::steady_clock::now();
  const bool timed_out = times_out();
  const auto waited = std::chrono::steady_clock::now() - start;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return timed_out && waited >= 190ms && waited < 10s ? 0 : 1;
}

bool wait_for_events(int milliseconds) {
  epoll_event event{};
  return epoll_wait(epoll_create1(0), &event, 1, milliseconds) == 0;
}

bool wait_for_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  const timespec length{0, 200'000'000};
  return sigtimedwait(&signals, nullptr, &length) < 0 && errno == EAGAIN;
}

bool wait_for_data() {
  int ends[2];
  const timeval length{0, 200'000};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &length, sizeof length);
  char byte = 0;
  return recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN;
}

bool wait_for_handler() {
  std::signal(SIGALRM, [](int) {});
  ualarm(300'000, 300'000);
  const bool was_interrupted = !wait_for_events(-1) && errno == EINTR;
  ualarm(0, 0);
  return was_interrupted;
}

int end_capture_that_never_began() {
  Stream stream = nullptr;
  Graph graph = nullptr;
  cuStreamCreate(&stream, 0);
  return cuStreamEndCapture(stream, &graph) != 0 ? 0 : 1;
}

int take(std::string_view step) {
  if (step == "start") return cudaSetDevice(0);
  if (step == "misuse") return misuse();
  if (step == "fail") return 3;
  if (step == "bad_call") return end_capture_that_never_began();
  if (step == "no_descriptor" || step == "one_descriptor") return use_up_descriptors(step == "one_descriptor");
  if (step == "forbid_descriptors") return limit(RLIMIT_NOFILE, 0);
  if (step == "little_address_space") return limit(RLIMIT_AS, 100 << 20);
  if (step == "many_libraries") return load_many_libraries();
  if (step == "pause") return misuse_after_a_pause();
  if (step == "other_thread_loads") return misuse_in_a_library_that_another_thread_loads();
  if (step == "jump_out") return jump_out_of_call();
  if (step == "jump_within") return jump_within_call();
  if (step == "clone") return clone_without_handlers();
  if (step == "epoll") return wait_through_signals([] { return wait_for_events(200); });
  if (step == "sigtimedwait") return wait_through_signals(wait_for_signal);
  if (step == "recv") return wait_through_signals(wait_for_data);
  if (step == "handler") return wait_through_signals(wait_for_handler);
  return 2;
}

}  // namespace

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    if (const int status = take(words[i])) return status;
  }
}
