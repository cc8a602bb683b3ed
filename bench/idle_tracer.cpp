// idle_tracer PROGRAM [ARGUMENT...]: follows the program's threads and children with ptrace, and lets each stop go at
// once. No tool that traces them can cost less.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

int main(int argc, char** argv) {
  const int program = argc > 1 ? fork() : -1;
  if (program == 0) {
    raise(SIGSTOP);
    execvp(argv[1], argv + 1);
    _exit(127);
  }
  constexpr long kOptions = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
  int status = 0;
  if (program < 0 || waitpid(program, &status, WUNTRACED) != program ||
      ptrace(PTRACE_SEIZE, program, nullptr, kOptions) != 0) {
    std::perror("idle_tracer");
    if (program > 0) kill(program, SIGKILL);
    return 1;
  }
  kill(program, SIGCONT);
  for (int tid = 0; (tid = waitpid(-1, &status, __WALL)) > 0;) {
    const bool is_event = status >> 16 != 0;
    if (WIFSTOPPED(status)) ptrace(PTRACE_CONT, tid, nullptr, long{is_event ? 0 : WSTOPSIG(status)});
    if (!WIFSTOPPED(status) && tid == program) break;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
