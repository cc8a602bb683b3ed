#include "collect/log/error_line.h"

#include <algorithm>

#include "collect/log/frames.h"
#include "evidence/names.h"

namespace culprit::logs {

constexpr std::string_view kCudaErrorTrigger =
    R"(cudaError[A-Z]|CUDA_ERROR_[A-Z]|CU(BLAS|DNN|SPARSE|SOLVER|RAND)_STATUS_([A-RT-Z]|SUBL)|(CUPTI|NVML|NVRTC)_ERROR_[A-Z]|)"
    R"(CUFFT_(INVALID|EXEC|INTERNAL|ALLOC|SETUP)|nccl(UnhandledCuda|System|Internal|Remote)Error|ncclInvalid(Usage|Argument)|)"
    R"((CUDA|[Cc]uda|cuDNN|CUDNN|NCCL|cuBLAS|CUBLAS|cublas|[Cc]urand|CURAND|cuFFT|CUFFT|CUSPARSE|CUPTI) )"
    R"(([rR]untime |[dD]river )?(API )?([eE]rror|ERROR|[fF]ailure)(:| ?\(| \d| at | in:| '| ==?| executing | code)|)"
    R"(GPUassert:|cu(da|pti)?[A-Z]\w+(\)?\([^()]*\))? (failed|returned (error )?[1-9]|err(or)?[:=])|cudaSuccess \( ?\d+ vs|)"
    R"(value: Cuda\([A-Z]|\[TRT\] \[E\]|\[E\] \[TRT\]|)"
    R"(\[TensorRT\] (INTERNAL )?ERROR)";

namespace {

// `before` and `after` are the line on either side of the start of the error's words.
bool seems_written_by_a_person(std::string_view before, std::string_view after) {
  static const Pattern kMachineLead(
      R"(^(\W*(ERROR|FATAL|Error|error|what\(\)|terminate called)\b|[\w.]+(Error|Exception):|=====|#\d+ |thread '))");
  static const Pattern kGuess(
      R"((?i)\b(think|thought|guess|maybe|perhaps|probably|possibly|likely|suspect|believe|might|could (it|this|be)|)"
      R"(wonder\w*|seems?|(sounds|looks|smells) like|if you|would|usually|my bet|similar to|instead of)\b)");
  static const Pattern kSentence(
      R"(\b(I|I'm|I've|[Ww]e|[Yy]ou|[Mm]y|[Tt]his|[Ii]t|[Ii]t's|[Tt]hat|[Tt]hat's|is|was|are|the|an?|get|gets|got|getting|see|about|or)\s)");
  static const Pattern kQuoting(
      R"([:=(\['"`>-] ?(an? |the )?$|(error|code|status|with|returned|failed) $|(Warning|Error|WARN|ERROR)\b)");
  static const Pattern kExplanation(
      R"(^[^:]* (means|usually|typically|often|indicates|happens|(can|could|would|might) (be|happen|mean)) |\?$)");
  if (kMachineLead.occurs_in(before)) return false;
  return kGuess.occurs_in(before) || kExplanation.occurs_in(after) ||
         (kSentence.occurs_in(before) && !kQuoting.occurs_in(before));
}

bool seems_source_code(std::string_view text) {
  static const Pattern kCode(
      R"([=!]= ?(cudaError|CU\w+_(ERROR|STATUS)_)|^(case|return|raise|throw|except|if ?\(|#\s*define|//|/\*|\* )|print[fl]?n?!? ?\(|(cout|cerr) *<<)");
  return kCode.occurs_in(text);
}

// Rust's bindings print the driver's errors by these names.
std::optional<int> code_of_variant(std::string_view text) {
  static const Pattern kVariant(R"(value: Cuda\((\w+)\))");
  constexpr std::pair<std::string_view, int> kCodes[] = {
      {"NotInitialized", 3},       {"StubLibrary", 34},  {"NoDevice", 100},      {"InvalidContext", 201},
      {"NoBinaryForGpu", 209},     {"InvalidPtx", 218},  {"InvalidHandle", 400}, {"IllegalAddress", 700},
      {"ContextIsDestroyed", 709}, {"LaunchFailed", 719}};
  const auto* found = std::ranges::find(kCodes, kVariant.find(text)[1], [](const auto& entry) { return entry.first; });
  return found == std::end(kCodes) ? std::nullopt : std::optional(found->second);
}

std::optional<int> code_in(std::string_view text) {
  static const Pattern kCode(
      R"((?:(?:CUDA|Cuda|cuda) (?:[rR]untime |[dD]river )?(?:API )?(?:[eE]rror|ERROR|[fF]ailure)(?: code)?:? ?[(=]? ?|)"
      R"(cu(?:da)?[A-Z]\w+(?:\([^()]*\))? (?:returned (?:error )?|err(?:or)?[:=] ?|failed(?: with)?(?: error| code)*:? |failed.*error code ?: ?)|)"
      R"(code=|cudaSuccess \( ?|\(error )(\d{1,4})\b)");
  // The libraries number their statuses apart.
  static const Pattern kLibraryStatus(R"(\d\((CU[A-Z]+_STATUS|CUFFT|NVRTC|CUPTI|NVML)_)");
  const Match code = kCode.find(text);
  return code && !kLibraryStatus.occurs_in(text) ? std::optional(number(code[1])) : code_of_variant(text);
}

std::string api_in(std::string_view text) {
  static const Pattern kWord(R"(\b(?:cu|nccl|nvml|nvrtc)[a-z]*[A-Z]\w+)");
  static const Pattern kNoFunction(
      R"(^cud?a?(Err|Success|GetLastError|PeekAtLastError|GetErrorString)|Error$|_t$|^cu(DNN|BLAS|FFT|SPARSE|SOLVER|RAND|Py|DF|ML)|^ncclInvalid)");
  while (const Match word = kWord.find(text)) {
    if (is_api_name(word[0]) && !kNoFunction.occurs_in(word[0])) return source_name(word.text(0));
    text.remove_prefix(static_cast<size_t>(word[0].data() - text.data()) + word[0].size());
  }
  return {};
}

}  // namespace

void read_error_line(const Pattern& phrases, Transcript& out) {
  static const Pattern kCudaError(kCudaErrorTrigger);
  static const Pattern kSuccess(R"((rror|ailure):? \(?(no error|0\b|cudaSuccess)|Unable to register cu\w+ factory)");
  static const Pattern kWarning(
      R"(\w+Warning:|^\W*(WARNING|Warning|warning|INFO|DEBUG)\b|\[(W|I|WARN|WARNING|INFO|DEBUG)\]|NCCL INFO|level=(WARN|INFO|DEBUG)|\] WARNING)");
  const Line& line = out.line();
  const std::string_view text = line.text;
  const size_t start = phrases.position_in(text);
  if (start == std::string_view::npos || kSuccess.occurs_in(text)) return;
  if (!line.logged && (seems_source_code(text) || seems_written_by_a_person(text.substr(0, start), text.substr(start))))
    return;
  // A progress bar may have left any amount of text before the error.
  constexpr size_t kContext = 400;
  Message& message = out.note(kCudaError.occurs_in(text) ? Message::Kind::CudaError : Message::Kind::Notice,
                              start - std::min(start, kContext));
  if (message.line != line.number) return;
  message.warning = message.warning || kWarning.occurs_in(text.substr(0, start));
  message.api = api_in(message.text);
  message.code = code_in(message.text);
}

Stack place_in_error(std::string_view text) {
  static const Pattern kPlace(
      R"((?: at:? | in file '?|GPUassert: .* )([-\w./+]+\.(?:cuh?|c|cc|cpp|cxx|h|hpp))(?::|\(|'?,? (?:at |in )?line:? | )(\d+))");
  const Match place = kPlace.find(text);
  if (!place) return {};
  return {{.file = place.text(1), .line = number(place[2]), .provenance = Provenance::Text}};
}

}  // namespace culprit::logs
