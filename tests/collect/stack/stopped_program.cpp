#include "collect/stack/stopped_program.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/format.h"
#include "collect/process/proc.h"
#include "evidence/names.h"

namespace culprit::testing {
namespace {

[[noreturn]] void become(std::vector<std::string> words, std::vector<std::string> environment) {
  for (std::string& variable : environment) putenv(variable.data());
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  setpgid(0, 0);
  ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
  execvp(argv[0], argv.data());
  _exit(127);
}

// Returns the thread that got `wanted`.
pid_t run_until(pid_t pid, int wanted) {
  int status = 0;
  waitpid(pid, &status, 0);
  ptrace(PTRACE_SETOPTIONS, pid, nullptr, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
  for (pid_t thread = pid; thread > 0; thread = waitpid(-pid, &status, __WALL)) {
    if (!WIFSTOPPED(status)) continue;
    const long signal = WSTOPSIG(status);
    if (signal == wanted) return thread;
    ptrace(PTRACE_CONT, thread, nullptr, signal == SIGTRAP || signal == SIGSTOP ? 0 : signal);
  }
  throw Error(strfmt("the program ended with wait status {:#x} before signal {}", status, wanted));
}

}  // namespace

StoppedProgram::StoppedProgram(const std::vector<std::string>& words, const Options& options) : pid(fork()) {
  if (pid == 0) become(words, options.environment);
  thread_ = run_until(pid, options.signal);
  signal = read_signal(thread_);
  registers = read_registers(thread_).value();
  mappings = read_mappings(pid);
  modules = modules_of(mappings);
}

StoppedProgram::~StoppedProgram() {
  kill(pid, SIGKILL);
  while (waitpid(-pid, nullptr, __WALL) > 0) {
  }
}

bool StoppedProgram::read(Address from, std::span<std::byte> into) const { return LiveMemory(pid).read(from, into); }

void StoppedProgram::run_other_threads_briefly() const {
  for (const auto& task : std::filesystem::directory_iterator(strfmt("/proc/{}/task", pid))) {
    const pid_t thread = std::stoi(task.path().filename());
    if (thread == thread_) continue;
    waitpid(thread, nullptr, __WALL | WNOHANG);
    ptrace(PTRACE_CONT, thread, nullptr, nullptr);
    usleep(200);
    syscall(SYS_tgkill, pid, thread, SIGSTOP);
    waitpid(thread, nullptr, __WALL);
  }
}

std::vector<RawFrame> StoppedProgram::unwind() const {
  return Unwinder(kOwnArchitecture, *this, modules).unwind(registers);
}

Stack StoppedProgram::stack() const { return Symbolizer().symbolize(modules, unwind(), Provenance::Unwound); }

int marked_line(const std::string& path, const std::string& mark) {
  std::ifstream file(path);
  int number = 1;
  for (std::string line; getline(file, line); ++number) {
    if (line.ends_with("// " + mark) || line.ends_with("# " + mark)) return number;
  }
  throw Error(strfmt("{} has no line marked {}", path, mark));
}

const Frame& frame_of(const Stack& stack, const std::string& name) {
  for (const Frame& frame : stack) {
    if (bare_name(frame.function) == name) return frame;
  }
  throw Error(strfmt("no frame of {} among: {}", name, join(names_of(stack), ", ")));
}

std::vector<std::string> names_of(const Stack& stack) {
  std::vector<std::string> names;
  names.reserve(stack.size());
  for (const Frame& frame : stack) names.push_back(bare_name(frame.function));
  return names;
}

}  // namespace culprit::testing
