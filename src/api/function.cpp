#include "api/function.h"

#include <algorithm>
#include <array>

namespace culprit::api {
namespace {

constexpr char kText[] =
#include "embedded/functions.txt.inc"
    ;

// In the order of Operation.
constexpr std::array<std::string_view, 25> kOperations = {
    "",           "init",        "lookup",     "launch",    "graphlaunch", "kernelnode", "record",
    "elapsed",    "synccontext", "syncstream", "syncevent", "copy",        "copy2d",     "copy3d",
    "copybatch",  "copy3dbatch", "retain",     "release",   "reset",       "switch",     "capture",
    "endcapture", "share",       "log",        "bind"};
// In the order of Role, from Use on.
constexpr std::string_view kRoleSigns = "=-+?&!#*";

// Storage without an allocator, sized by the text. A test checks that the table fits.
template <typename T, size_t kBytesOfTextEach>
struct Pool {
  std::array<T, sizeof kText / kBytesOfTextEach> items;
  size_t size = 0;

  T& add(const T& item) { return items[size++] = item; }
  std::span<const T> since(size_t start) const { return {items.data() + start, size - start}; }
};

// Removes and returns the text up to `separator`, which is dropped.
std::string_view take(std::string_view& text, char separator) {
  const std::string_view taken(text.begin(), std::ranges::find(text, separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

char take_sign(std::string_view& text) {
  const char sign = text.front();
  text.remove_prefix(1);
  return sign;
}

uint16_t number(std::string_view digits) {
  unsigned value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return static_cast<uint16_t>(value);
}

Kind kind_named(std::string_view word) {
  return static_cast<Kind>(std::ranges::find(kKinds, word, &KindFacts::word) - kKinds.begin());
}

bool& flag_named(Function& function, std::string_view word) {
  if (word == "probe") return function.probe;
  if (word == "query") return function.query;
  if (word == "setting") return function.setting;
  return word == "works" ? function.works : function.mutates;
}

// Gives arguments their words, as the calling convention does.
class WordCounter {
 public:
  uint8_t integer() { return registers_ < kRegisterWords ? registers_++ : stack_++; }

  // Every struct that CUDA passes by value is too big for registers.
  uint8_t structure([[maybe_unused]] unsigned size) {
#ifdef __aarch64__
    return integer();
#else
    stack_ += size / 8;
    return stack_ - size / 8;
#endif
  }

  uint8_t total() const { return stack_ > kRegisterWords ? stack_ : registers_; }

 private:
  uint8_t registers_ = 0;
  uint8_t stack_ = kRegisterWords;
};

// Also fills in the handles of its FastPathInfo.
Routine routine_of(Function& function) {
  FastPathInfo& fast_path = function.fast_path;
  const bool is_configured = function.operation == Operation::Launch && function.parameters[0].name == "config";
  for (const Parameter& input : function.inputs) {
    if (is_configured && !input.steps.empty()) continue;
    uint8_t& word = input.kind == Kind::Stream ? fast_path.stream_word : fast_path.subject_word;
    if (!input.steps.empty() || word != FastPathInfo::kNoWord) return Routine::No;
    word = input.word;
    if (input.kind != Kind::Stream) fast_path.subject = input.kind;
  }
  if (function.creates && family_of(function.parameters[0].kind) == Kind::Function) return Routine::KernelLookup;
  if (function.name.starts_with("cuStreamGetCaptureInfo")) return Routine::CaptureInfo;
  if (function.name.starts_with("cuStreamWaitEvent")) return Routine::Wait;
  if (function.name.starts_with("cuMemsetD8Async")) return Routine::ByteMemset;
  if (function.name == "cuEventCreate") return Routine::CreateEvent;
  if (function.name.starts_with("cuEventDestroy")) return Routine::DestroyEvent;
  // A plan's word has junk in its upper half.
  if (function.creates || function.destroys || function.mutates || function.unfollowed != 0 ||
      fast_path.subject == Kind::Cufft) {
    return Routine::No;
  }
  if (function.library == "nccl" && fast_path.stream_word != FastPathInfo::kNoWord) return Routine::Collective;
  if (function.operation == Operation::None) {
    if (function.in_driver) return Routine::DriverCall;
    const bool has_handle_only = fast_path.subject_word == 0 && fast_path.stream_word == FastPathInfo::kNoWord;
    return has_handle_only ? Routine::HandleCall : Routine::LibraryCall;
  }
  if (fast_path.subject == Kind::None) return Routine::No;
  if (function.operation == Operation::Launch) return is_configured ? Routine::ConfiguredLaunch : Routine::Launch;
  if (function.operation == Operation::Record) return Routine::Record;
  return function.operation == Operation::Bind ? Routine::Binding : Routine::No;
}

class Table {
 public:
  std::span<const Function> functions() {
    if (functions_.size == 0) parse();
    return functions_.since(0);
  }

 private:
  void parse() {
    functions_.add({});
    std::string_view library;
    for (std::string_view text(kText, sizeof kText - 1); !text.empty();) {
      std::string_view line = take(text, '\n');
      if (line.starts_with('[')) {
        take_sign(line);
        library = take(line, ']');
      } else if (!line.starts_with('#')) {
        parse_function(library, line);
      }
    }
  }

  void parse_function(std::string_view library, std::string_view line) {
    Function function{.name = take(line, ' '), .library = library, .id = static_cast<uint16_t>(functions_.size)};
    function.in_driver = library == "cuda";
    function.per_thread = function.name.ends_with("_ptsz") || function.name.ends_with("_ptds");
    const size_t first_parameter = parameters_.size;
    const size_t first_input = inputs_.size;
    WordCounter words;
    while (!line.empty()) {
      std::string_view word = take(line, ' ');
      if (word.find(':') != std::string_view::npos) {
        parse_parameter(function, word, parameters_.since(first_parameter), words);
        continue;
      }
      const char sign = take_sign(word);
      if (sign == '@') function.operation = Operation(std::ranges::find(kOperations, word) - kOperations.begin());
      if (sign == '%') flag_named(function, word) = true;
      if (sign == '~') function.unfollowed |= uint64_t{1} << static_cast<unsigned>(kind_named(word));
      if (sign == 'b') words.structure(number(word));
      for (unsigned count = sign == '_' ? number(word) : 0; count > 0; --count) words.integer();
    }
    function.parameters = parameters_.since(first_parameter);
    function.inputs = inputs_.since(first_input);
    function.words = words.total();
    function.fast_path = {function.id, function.per_thread};
    function.routine = routine_of(function);
    functions_.add(function);
  }

  void parse_parameter(Function& function, std::string_view word, std::span<const Parameter> earlier,
                       WordCounter& words) {
    Parameter parameter{.name = take(word, ':')};
    const char sign = take_sign(word);
    if (const size_t role = kRoleSigns.find(sign); role != std::string_view::npos) {
      parameter.role = static_cast<Role>(role + 1);
      parameter.kind = kind_named(take(word, '/'));
      parameter.steps = parse_steps(word);
      if (parameter.role == Role::Size) parameter.type = 'z';
      if (parameter.kind == Kind::Cufft) parameter.type = 'u';
    } else {
      parameter.type = sign;
    }
    if (!parameter.steps.empty()) {
      parameter.word = earlier.back().word;
    } else {
      if (sign != 'f') parameter.word = sign == 'b' ? words.structure(number(word)) : words.integer();
      parameters_.add(parameter);
    }
    if (parameter.role == Role::Use || parameter.role == Role::Destroy) inputs_.add(parameter);
    function.destroys |= parameter.role == Role::Destroy;
    function.creates |= parameter.role >= Role::Create && parameter.role <= Role::Adopt;
  }

  std::span<const Step> parse_steps(std::string_view text) {
    const size_t first = steps_.size;
    while (!text.empty()) {
      std::string_view step = take(text, '/');
      steps_.add({Step::Type{take_sign(step)}, number(take(step, '.')), number(take(step, '.')), number(step)});
    }
    return steps_.since(first);
  }

  Pool<Function, 24> functions_;
  Pool<Parameter, 12> parameters_;
  Pool<Parameter, 16> inputs_;
  Pool<Step, 64> steps_;
};

}  // namespace

std::span<const Function> functions() {
  // Raw storage keeps the table out of the file and out of start-up. The layer's variables are laid out by alignment,
  // so this one does not come between the small ones.
  alignas(64) static std::byte storage[sizeof(Table)];
  return reinterpret_cast<Table*>(storage)->functions();
}

}  // namespace culprit::api
