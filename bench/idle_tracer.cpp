// idle_tracer [--every-stop] PROGRAM [ARGUMENT...]: follows the program's threads and children with ptrace, and lets
// each stop go at once. No tool that traces them can cost less. With --every-stop they also stop at exec and exit, as
// they must for a tool that is to read a dying process.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  const bool has_every_stop = argc > 1 && std::string_view(argv[1]) == "--every-stop";
  char** command = argv + (has_every_stop ? 2 : 1);
  const int program = *command != nullptr ? fork() : -1;
  if (program == 0) {
    raise(SIGSTOP);
    execvp(*command, command);
    _exit(127);
  }
  const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL |
                       (has_every_stop ? PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT : 0);
  int status = 0;
  if (program < 0 || waitpid(program, &status, WUNTRACED) != program ||
      ptrace(PTRACE_SEIZE, program, nullptr, options) != 0) {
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
