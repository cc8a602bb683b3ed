#include "api/function.h"

#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <sstream>

#include "api/arguments.h"
#include "base/file.h"
#include "base/format.h"
#include "base/pattern.h"
#include "support/command.h"

namespace culprit::api {
namespace {

using ::testing::ElementsAre;

struct PlainMemory {
  template <typename T>
  T get(uint64_t address) const {
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }
};

const Function& named(std::string_view name) {
  const auto all = functions();
  const auto found = std::ranges::find(all, name, &Function::name);
  return found != all.end() ? *found : all.front();
}

uint64_t address_of(const auto& object) { return reinterpret_cast<uint64_t>(&object); }

std::vector<uint64_t> handles_in(std::string_view name, const std::array<uint64_t, kMostWords>& words) {
  std::vector<uint64_t> values;
  for_each_handle(named(name), words.data(), PlainMemory(),
                  [&](const Parameter&, uint64_t value) { values.push_back(value); });
  return values;
}

std::vector<Match> all_matches(const Pattern& pattern, std::string_view text) {
  std::vector<Match> matches;
  for (Match match = pattern.find(text); match; match = pattern.find(text)) {
    matches.push_back(match);
    text.remove_prefix(match[0].end() - text.begin());
  }
  return matches;
}

// Empty unless it is of the release that the table was made from.
std::string toolkit_header(const std::vector<std::string>& defines = {}) {
  std::vector<std::string> command = {"cc", "-E", "-P", "-dD", CULPRIT_CUDA_INCLUDE "/cuda.h"};
  command.insert(command.end(), defines.begin(), defines.end());
  const std::string text = testing::run_program(command).out;
  return contains(text, "#define CUDA_VERSION 13000") ? text : "";
}

TEST(Table, EveryRowIsUnderstood) {
  const std::string text = read_file(CULPRIT_SOURCE_DIR "/src/api/functions.txt", 1 << 20);
  EXPECT_EQ(functions().size(), std::ranges::count(text, '\n') - std::ranges::count(text, '['));
  for (const Function& function : functions().subspan(1)) {
    SCOPED_TRACE(function.name);
    EXPECT_TRUE(contains(text, strfmt("\n{}", function.name)));
    EXPECT_LE(function.words, kMostWords);
    EXPECT_LE(function.operation, Operation::Bind);
    for (const Parameter& input : function.inputs) {
      EXPECT_TRUE(input.kind != Kind::None && input.kind <= Kind::Reserved);
      EXPECT_LT(input.word, function.words);
      EXPECT_TRUE(input.steps.empty() || input.steps.back().type == Step::Type::Handle);
    }
  }
}

// NVIDIA names handle parameters alike, so this holds the table to account without a toolkit.
TEST(Table, NoParameterThatIsNamedLikeAHandleIsAPlainValue) {
  const Pattern handle_name("p?h[A-Z]\\w*|h(mod|func)|ctx|stream|event|pool|graph|kernel|func|library");
  for (const Function& function : functions()) {
    if (function.name.starts_with("cuEGL")) continue;  // their streams are EGL's
    for (const Parameter& parameter : function.parameters) {
      const bool is_unchecked = parameter.role == Role::Value && parameter.type == 'p' && function.unfollowed == 0;
      EXPECT_FALSE(is_unchecked && handle_name.matches(parameter.name) && parameter.name != "hOriginalNode")
          << function.name << " " << parameter.name;
    }
  }
}

// It reads cuda.h by itself, so it shares no mistake with the generator.
TEST(Table, ChecksEveryHandleThatADriverFunctionTakes) {
  if (toolkit_header().empty()) GTEST_SKIP() << "the headers of CUDA 13.0 are not installed";
  const Pattern opaque(R"(typedef struct \w+ ?\* ?(CU\w+);)");
  const Pattern prototype(R"(CUresult\s+(cu\w+)\s*\(([^()]*)\);)");
  int checked = 0;
  for (const char* mode : {"-DNOTHING", "-D__CUDA_API_VERSION_INTERNAL", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"}) {
    const std::string header = toolkit_header({mode});
    std::string types = "CUtexObject|CUsurfObject|CUmemGenericAllocationHandle";
    for (const Match& found : all_matches(opaque, header)) {
      types += "|" + found.text(1);
    }
    const Pattern handle(strfmt(R"(^\s*(?:const )?(?:{})\b\s*(\**)\s*(\w+)\s*$)", types));
    for (const Match& found : all_matches(prototype, header)) {
      const Function& function = named(found[1]);
      EXPECT_EQ(function.name, found[1]);
      std::istringstream parameters(found.text(2));
      size_t position = 0;
      for (std::string declared; std::getline(parameters, declared, ','); ++position) {
        const Match match = handle.find(declared);
        if (!match || match[2] == "hOriginalNode") continue;  // that one is only a key
        const bool goes_in =
            std::ranges::count(function.inputs, function.parameters[position].word, &Parameter::word) > 0;
        const bool comes_out = !match[1].empty() && (function.creates || function.unfollowed != 0);
        EXPECT_TRUE(goes_in || comes_out) << function.name << ":" << declared;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 1500);
}

TEST(Table, IsWhatTheGeneratorWrites) {
  const std::string include = CULPRIT_CUDA_INCLUDE;
  const auto exists = [](const std::string& path) { return std::filesystem::exists(path); };
  if (toolkit_header().empty() || !exists(include + "/cudnn.h") || !exists(include + "/nccl.h") ||
      !exists("/usr/include/EGL/egl.h")) {
    GTEST_SKIP() << "it takes the headers of CUDA 13.0, cuDNN, NCCL and EGL";
  }
  const auto driver_rows = [](const std::string& text) { return text.substr(0, text.find("[cublas]")); };
  const std::string written =
      testing::run_program({"python3", "-B", CULPRIT_SOURCE_DIR "/tools/generate_api.py", include}).out;
  EXPECT_TRUE(driver_rows(written) == driver_rows(read_file(CULPRIT_SOURCE_DIR "/src/api/functions.txt", 1 << 20)));
}

TEST(Arguments, AStructByValueTakesTheWordsThatTheConventionGivesIt) {
  EXPECT_EQ(named("cuIpcOpenMemHandle_v2").parameter("Flags")->word, kRegisterWords == 6 ? 1 : 2);
  EXPECT_EQ(named("cuIpcOpenMemHandle_v2").words, kRegisterWords == 6 ? 14 : 3);
}

TEST(Arguments, HandlesAreFoundInArraysStructsAndTaggedUnions) {
  const std::array<uint64_t, 2> nodes = {11, 12};
  EXPECT_THAT(handles_in("cuGraphAddEmptyNode", {0, 10, address_of(nodes), 2}), ElementsAre(10, 11, 12));
  EXPECT_THAT(handles_in("cuGraphAddEmptyNode", {0, 10, 0, 2}), ElementsAre(10));

  // The second attribute is a programmatic event; the first only has a number in the same place.
  const std::array<uint64_t, 18> attributes = {1, 99, 0, 0, 0, 0, 0, 0, 0, 7, 22};
  const std::array<uint64_t, 7> config = {0, 0, 0, 0, 21, address_of(attributes), 2};
  EXPECT_THAT(handles_in("cuLaunchKernelEx", {address_of(config), 20}), ElementsAre(21, 22, 20));
}

TEST(Arguments, TheQuickReadingOfALaunchConfigAgreesWithTheTable) {
  for (uint64_t id = 0; id < 64; ++id) {
    const std::array<uint64_t, 18> attributes = {1, 99, 0, 0, 0, 0, 0, 0, 0, id, 22};
    const std::array<uint64_t, 7> config = {0, 0, 0, 0, 21, address_of(attributes), 2};
    const bool has_event = handles_in("cuLaunchKernelEx", {address_of(config), 20}).size() > 2;
    EXPECT_EQ(sole_stream_of_launch(address_of(config), PlainMemory()),
              has_event ? std::nullopt : std::optional<uint64_t>(21));
  }
  EXPECT_EQ(sole_stream_of_launch(0, PlainMemory()), std::nullopt);
}

TEST(Table, TheCallsOfATrainingStepAreRoutine) {
  using enum Routine;
  for (const auto& [name, routine] :
       std::initializer_list<std::pair<std::string_view, Routine>>{{"cuLaunchKernel_ptsz", Launch},
                                                                   {"cuLaunchKernelEx", ConfiguredLaunch},
                                                                   {"cuEventRecord", Record},
                                                                   {"cuStreamWaitEvent_ptsz", Wait},
                                                                   {"cuStreamGetCaptureInfo_v3", CaptureInfo},
                                                                   {"cuMemsetD8Async", ByteMemset},
                                                                   {"cuEventCreate", CreateEvent},
                                                                   {"cuEventDestroy_v2", DestroyEvent},
                                                                   {"cublasSgemm_v2", HandleCall},
                                                                   {"cublasSetStream_v2", Binding},
                                                                   {"cublasLtMatmul", LibraryCall},
                                                                   {"ncclAllReduce", Collective},
                                                                   {"ncclCommCount", HandleCall},
                                                                   {"cuStreamWaitValue32_v2", DriverCall},
                                                                   {"cuKernelGetFunction", KernelLookup},
                                                                   {"cuEventElapsedTime", No},
                                                                   {"cuStreamDestroy_v2", No}}) {
    EXPECT_EQ(named(name).routine, routine) << name;
  }
}

// The fast path has these as constants.
TEST(Table, MostRoutinesHaveTheirHandlesInFixedWords) {
  constexpr int kNone = FastPathInfo::kNoWord;
  for (const Function& function : functions()) {
    const FastPathInfo& info = function.fast_path;
    const std::tuple handles(info.subject, int{info.subject_word}, int{info.stream_word});
    std::map<Routine, std::tuple<Kind, int, int>> wanted = {{Routine::ConfiguredLaunch, {Kind::Function, 1, kNone}},
                                                            {Routine::ByteMemset, {Kind::None, kNone, 3}},
                                                            {Routine::CreateEvent, {Kind::None, kNone, kNone}},
                                                            {Routine::DestroyEvent, {Kind::Event, 0, kNone}},
                                                            {Routine::Record, {Kind::Event, 0, 1}},
                                                            {Routine::Wait, {Kind::Event, 1, 0}},
                                                            {Routine::HandleCall, {info.subject, 0, kNone}},
                                                            {Routine::Binding, {info.subject, 0, 1}}};
    if (function.words == 11) wanted[Routine::Launch] = {Kind::Function, 0, 8};
    EXPECT_EQ(handles, wanted.try_emplace(function.routine, handles).first->second) << function.name;
  }
}

TEST(Table, QueriesAndSettingsFitTheirShortPaths) {
  for (const Function& function : functions()) {
    const bool has_handle_first = function.routine == Routine::Binding || function.routine == Routine::HandleCall;
    EXPECT_TRUE(!function.setting || (has_handle_first && function.words <= kRegisterWords)) << function.name;
    EXPECT_TRUE(!function.query || function.words <= 3) << function.name;
  }
  EXPECT_TRUE(named("cublasSetStream_v2").setting);
}

TEST(Arguments, CopiesGiveTheirHostSpans) {
  const auto spans = [](std::string_view name, const std::array<uint64_t, kMostWords>& words) {
    std::vector<std::string> texts;
    for_each_span(named(name), words.data(), PlainMemory(), [&](const Span& span) {
      texts.push_back(strfmt("{} {}+{}", span.written ? "write" : "read", span.start, span.size));
    });
    return texts;
  };
  EXPECT_THAT(spans("cuMemcpyDtoHAsync_v2_ptsz", {100, 200, 8}), ElementsAre("write 100+8"));
  EXPECT_THAT(spans("cuMemcpyDtoD_v2", {100, 200, 8}), ElementsAre());
  const std::array<uint64_t, 2> to = {100, 300};
  const std::array<uint64_t, 2> from = {200, 400};
  const std::array<uint64_t, 2> sizes = {8, 16};
  EXPECT_THAT(spans("cuMemcpyBatchAsync_v2", {address_of(to), address_of(from), address_of(sizes), 2}),
              ElementsAre("read 200+8", "write 100+8", "read 400+16", "write 300+16"));
  // From the host at (x 4, y 1, z 0), with rows of 64 bytes and layers of 10 rows: 32 bytes by 2 rows by 3 layers.
  std::array<uint64_t, 25> box = {4, 1, 0, 0, 1, 1000, 0, 0, 0, 64, 10};
  box[22] = 32, box[23] = 2, box[24] = 3;
  EXPECT_THAT(spans("cuMemcpy3D_v2", {address_of(box)}), ElementsAre("read 1068+1376"));
}

}  // namespace
}  // namespace culprit::api
