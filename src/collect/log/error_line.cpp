#include "collect/log/error_line.h"

#include <algorithm>

#include "base/format.h"
#include "collect/log/frames.h"
#include "collect/log/status.h"
#include "evidence/names.h"

namespace culprit::logs {

namespace {

constexpr std::string_view kErrorWords =
    R"(cudaError[A-Z]|CUDA_ERROR_[A-Z]|CU(BLAS|DNN|SPARSE|SOLVER|RAND)_STATUS_([A-RT-Z]|SUBL)|(CUPTI|NVML|NVRTC)_ERROR_[A-Z]|)"
    R"(CUFFT_(INVALID|EXEC|INTERNAL|ALLOC|SETUP)|nccl(UnhandledCuda|System|Internal|Remote)Error|ncclInvalid(Usage|Argument)|)"
    R"((CUDA|[Cc]uda|cuDNN|CUDNN|NCCL|cuBLAS|CUBLAS|cublas|[Cc]urand|CURAND|cuFFT|CUFFT|CUSPARSE|CUPTI) )"
    R"(([rR]untime |[dD]river )?(API )?([eE]rror|ERROR|[fF]ailure)(:| ?\(| \d| at | in:| '| ==?| executing | code| - | (occurred|encountered|detected|during|while|when)\b)|)"
    R"(GPUassert:|THCudaCheck FAIL|cu(da|pti)?[A-Z]\w+(\)?\([^()]*\))? (failed|(returned( an)?( error)?|error code):? [1-9]|err(or)?[:=])|cudaSuccess \( ?\d+ vs|)"
    R"((cudaError(_t)?|CUresult)[ :=(]+[1-9]|: CUDA error(?m:\r?$)|CUDA status:? [1-9]|Error Code \d+: (Cu|Myelin|OutOfMem)|)"
    R"((cublas|cudnn|nccl)[A-Z]\w+(\([^()]*\))? (failed|returned (error )?[1-9])|cu(BLAS|DNN) API failed|)"
    R"(value: Cuda\([A-Z]|CuError\(\w|\[TRT\] \[E\]|\[E\] \[TRT\]|)"
    R"(\[TensorRT\] (INTERNAL )?ERROR)";

enum class Author {
  Program,
  Witness,  // a person who says that the error happened
  Guesser,  // a person who wonders about it, or source code that names it
};

// `before` and `after` are the line on either side of the start of the error's words.
Author seeming_author(std::string_view before, std::string_view after) {
  static const Pattern kMachineLead(
      R"(^\W*(ERROR|FATAL|WARNING|Error|error|terminate called)\b|^\W*what\(\)|(Error|Exception|Warning):|^=====|^#\d+ |^thread '|NCCL WARN|^\[[EWIV]:)");
  static const Pattern kGuess(
      R"((?i)\b(think|thought|guess|maybe|perhaps|probably|possibly|likely|suspect|believe|might|could (it|this|be)|)"
      R"(wonder\w*|seems?|(sounds|looks|smells) like|if you|would|usually|my bet|similar to|instead of)\b)");
  // Programs write whole sentences too, but seldom about themselves.
  static const Pattern kSentence(
      R"(\b(I|I'm|I've|[Ww]e|[Yy]ou|[Mm]y|[Ii]t's|[Tt]hat's|([Tt]his|[Tt]hat|[Ii]t) (is|was)|get|gets|got|getting|see|seeing|about)\s)");
  static const Pattern kQuoting(
      R"([:=(\['"`>.-] ?(an? |the |[aA]ll )?$|(error|code|status|with|returned|failed) $|(Warning|Error|WARN|ERROR)\b)");
  static const Pattern kExplanation(
      R"(^[^:]* (means|usually|typically|often|indicates|happens|(can|could|would|might) (be|happen|mean)) |\?$)");
  // All that follows an exception's name is the program's, however much it reads like a person.
  if (const size_t lead = kMachineLead.position_in(before); lead != std::string_view::npos)
    return kGuess.occurs_in(before.substr(0, lead)) ? Author::Guesser : Author::Program;
  // A program's message may go on to explain itself in a second sentence.
  if (before.empty()) after = after.substr(0, after.find(". "));
  if (kGuess.occurs_in(before) || kExplanation.occurs_in(after)) return Author::Guesser;
  return kSentence.occurs_in(before) && !kQuoting.occurs_in(before) ? Author::Witness : Author::Program;
}

bool seems_source_code(const Line& line) {
  static const Pattern kStatement(
      R"(^(-*> )?(\d+ +)?(case |return |raise |throw |except |assert |(el)?if ?[("]|#\s*define|// |/\*|\* )|print[fl]?n?!? ?\(|(cout|cerr) *<<)");
  static const Pattern kComparison(R"([=!]= ?(cudaError|CU\w+_(ERROR|STATUS)_))");
  static const Pattern kFailedCheck("Check failed|[aA]ssertion ");
  return kStatement.occurs_in(line.text) || (kComparison.occurs_in(line.text) && !kFailedCheck.occurs_in(line.text));
}

bool seems_only_a_warning(const Line& line, size_t start, bool is_cuda_error) {
  static const Pattern kWarning(
      R"(\w+Warning:|^\W*(WARNING|Warning|warning|INFO|DEBUG)\b|\[(W|I|WARN|WARNING|INFO|DEBUG)\]|\[[WIV]:|NCCL INFO|level=(WARN|INFO|DEBUG)|\] WARNING)");
  static const Pattern kStartsAsWarning(R"(^(\w*Warning:|CUDA warning))");
  static const Pattern kTrouble("(?i)error|fail|fatal|exception|abort|corrupt|invalid|timeout|out of memory");
  const std::string_view text = line.text;
  return kWarning.occurs_in(text.substr(0, start)) || kStartsAsWarning.occurs_in(text.substr(start)) ||
         (line.relayed && !is_cuda_error && !kTrouble.occurs_in(text));
}

std::string api_in(std::string_view text) {
  static const Pattern kWord(R"(\b(?:cu|nccl|nvml|nvrtc)[a-z]*[A-Z]\w+)");
  static const Pattern kNoFunction(
      R"(^cud?a?(Err|Success|GetLastError|PeekAtLastError|GetErrorString)|Error$|_t$|^cu(DNN|BLAS|FFT|SPARSE|SOLVER|RAND|Py|DF|ML)|^ncclInvalid|^ncclIn[tP]|Status[A-Z])");
  while (const Match word = kWord.find(text)) {
    if (is_api_name(word[0]) && !kNoFunction.occurs_in(word[0])) return source_name(word.text(0));
    text.remove_prefix(static_cast<size_t>(word[0].data() - text.data()) + word[0].size());
  }
  return {};
}

}  // namespace

const std::string& cuda_error_trigger() {
  static const std::string kTrigger = strfmt("{}|{}", kErrorWords, telling_error_texts());
  return kTrigger;
}

void read_error_line(const Pattern& phrases, Transcript& out) {
  static const Pattern kCudaError(cuda_error_trigger());
  static const Pattern kHarmless(
      R"((rror|ailure):? \(?(no error|0\b|cudaSuccess)|Unable to register cu\w+ factory|Plan failed with a cudnnException: .*STATUS_NOT_SUPPORTED)");
  static const Pattern kCausedBy("^[cC]aused by:");
  const Line& line = out.line();
  const std::string_view text = line.text;
  const size_t start = phrases.position_in(text);
  if (start == std::string_view::npos || kHarmless.occurs_in(text)) return;
  const bool is_cuda_error = kCudaError.occurs_in(text);
  Author author = line.logged ? Author::Program : seeming_author(text.substr(0, start), text.substr(start));
  if (seems_source_code(line)) author = Author::Guesser;
  if (author == Author::Guesser && is_cuda_error) out.pass_over();
  if (author == Author::Guesser || (author == Author::Witness && !is_cuda_error)) return;
  // A progress bar may have left any amount of text before the error.
  constexpr size_t kContext = 400;
  const size_t first = start - std::min(start, kContext);
  Message& message = author == Author::Witness
                         ? out.note_hearsay(first)
                         : out.note(is_cuda_error ? Message::Kind::CudaError : Message::Kind::Notice, first);
  if (message.line != line.number || message.code || !message.status.empty()) return;
  message.warning = message.warning || seems_only_a_warning(line, start, is_cuda_error);
  message.api = api_in(message.text);
  message.code = code_in(message.text);
  message.status = status_in(message.text);
  if (author == Author::Program && kCausedBy.occurs_in(text)) out.put_latest_message_first();
}

Stack place_in_error(std::string_view text) {
  static const Pattern kPlace(
      R"((?: at:? | in file '?|GPUassert: .* )([-\w./+]+\.(?:cuh?|c|cc|cpp|cxx|h|hpp))(?::|\(|'?,? (?:at |in )?line:? | )(\d+))");
  const Match place = kPlace.find(text);
  if (!place) return {};
  return {{.file = place.text(1), .line = number(place[2]), .provenance = Provenance::Text}};
}

}  // namespace culprit::logs
