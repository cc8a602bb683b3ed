// The rules on text. cases.txt has a faulty log and its twin for each.
#include "collect/log/log.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "api/errors.h"
#include "api/library_errors.h"
#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "causes/common/symptoms.h"
#include "causes/common/versions.h"
#include "random_prefix.h"
#include "verdict/guesses.h"

namespace culprit {
namespace {

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; end != std::string_view::npos;
       text.remove_prefix(std::min(end + separator.size(), text.size()))) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

// Expands the shorthand of cases.txt.
std::string expanded(std::string_view shorthand) {
  std::string text;
  int frame = 0;
  for (std::string line : split(shorthand, " ; ")) {
    if (line.empty()) continue;
    const std::vector<std::string> words = split(line.substr(1), " ");
    if (line.starts_with('@')) {
      line =
          strfmt("#{}  0x401000 in {} () {} {}", frame++, words[0], contains(words[1], ":") ? "at" : "from", words[1]);
    } else if (line.starts_with('!') && words.size() == 1) {
      line = strfmt("Program received signal SIG{}, Fatal.", words[0]);
    } else if (line.starts_with('!')) {
      line = strfmt("Caught signal 11 (Segmentation fault: {} at address {})",
                    words[0] == "1" ? "address not mapped" : "invalid permissions", words[1]);
    } else {
      frame = 0;
    }
    text += line + "\n";
  }
  return text;
}

Incident incident_in(std::string_view text) {
  static const LogPatterns kPatterns(phrases_of(built_in_knowledge()));
  LogReader reader(kPatterns);
  reader.feed(text);
  Log log = reader.finish();
  return log.incidents.empty() ? Incident{} : log.incidents.front();
}

Incident incident_of(std::string_view shorthand) { return incident_in(expanded(shorthand)); }

Findings findings_of(const Incident& incident) { return judge(incident, built_in_knowledge()).findings; }

struct Case {
  std::string line;
  std::string verdict;
  Incident faulty;
  Incident twin;
};

const std::vector<Case>& cases() {
  static const std::vector<Case> kCases = [] {
    std::vector<Case> all;
    for (const std::string& line : split(read_file(CULPRIT_TEST_DIR "/cases.txt", 1 << 20), "\n")) {
      if (line.empty() || line.starts_with('#')) continue;
      const std::vector<std::string> parts = split(line, " | ");
      all.push_back({line, parts.at(0), incident_of(parts.at(1)),
                     incident_of(parts.size() > 2 ? parts[2] : "Maybe it is " + parts[1])});
    }
    return all;
  }();
  return kCases;
}

TEST(Text, EachFaultyLogGetsItsVerdictAndItsTwinDoesNot) {
  for (const Case& one : cases()) {
    SCOPED_TRACE(one.line);
    const Findings faulty = findings_of(one.faulty);
    const Findings twin = findings_of(one.twin);
    EXPECT_EQ(faulty.empty() ? "nothing" : id_of(faulty[0].cause), one.verdict);
    EXPECT_TRUE(faulty.empty() || twin.empty() || twin[0].message != faulty[0].message);
    EXPECT_LE(faulty.size(), kMostCauses);
    for (const Finding& finding : faulty) {
      EXPECT_NE(finding.certainty, Certainty::Proven);
      EXPECT_THAT(finding.message + finding.fix + finding.next_step, ::testing::Not(::testing::HasSubstr("{")));
      EXPECT_FALSE(finding.fix.empty() || finding.next_step.empty());
    }
  }
}

TEST(Text, EverySymptomAndDefectHasACaseAndATwin) {
  std::vector<std::pair<FailureSummary, FailureSummary>> scenes;
  for (const Case& one : cases()) scenes.emplace_back(one.faulty, one.twin);
  const auto tells_a_pair_apart = [&](auto rule, const Knowledge& one_entry) {
    return std::ranges::any_of(scenes, [&](const auto& pair) {
      const auto matches = [&](const FailureSummary& failure) {
        return std::ranges::any_of(rule({.failure = &failure, .knowledge = &one_entry}), [&](const Hypothesis& found) {
          return one_entry.symptoms.empty() || found.finding.cause == one_entry.symptoms[0].cause;
        });
      };
      return matches(pair.first) && !matches(pair.second);
    });
  };
  for (const Symptom& symptom : built_in_knowledge().symptoms) {
    EXPECT_TRUE(tells_a_pair_apart(known_symptoms, {.symptoms = {symptom}})) << symptom.message;
  }
  for (const Defect& defect : built_in_knowledge().defects) {
    EXPECT_TRUE(tells_a_pair_apart(known_defects, {.defects = {defect}})) << defect.summary;
  }
}

TEST(Text, EveryCauseHasAdvice) {
  for (int cause = 0; cause <= static_cast<int>(Cause::Unknown); ++cause) {
    const Advice& advice = built_in_knowledge().advice.at(static_cast<Cause>(cause));
    EXPECT_FALSE(advice.fix.empty() || advice.next_step.empty());
  }
}

TEST(Text, AMistakeAndADefectThatLookAlikeAreBothGiven) {
  const Findings findings =
      findings_of(incident_of("@__cudaUnregisterFatBinary libcudart.so.3 ; @__cxa_finalize libc.so.6"));
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].cause, Cause::ExitOrder);
  EXPECT_EQ(findings[1].cause, Cause::VendorBug);
  EXPECT_EQ(findings[1].severity, Severity::Note);
}

TEST(Text, WorkStealingMakesTheCurrentDeviceASuspect) {
  const std::string call = "@?? libcuda.so.1 ; @cudaEventRecord libcudart.so.12 ; @stage a.cu:3 ; ";
  EXPECT_THAT(findings_of(incident_of(call + "@tbb::detail::run libtbb.so.12")).at(1).evidence,
              ::testing::ElementsAre(::testing::HasSubstr("a thread pool moves work between threads")));
  EXPECT_NE(findings_of(incident_of(call + "@main a.cu:9")).at(1).cause, Cause::WrongContext);
}

TEST(Text, AWarningIsAnErrorOnlyIfCudaDidNotWork) {
  const auto severity = [](const char* log) { return findings_of(incident_of(log)).at(0).severity; };
  EXPECT_EQ(severity("W loader.cc:64] libnvinfer.so.7: cannot open shared object file"), Severity::Warning);
  EXPECT_EQ(severity("a.py:3: UserWarning: The CUDA Graph is empty."), Severity::Warning);
  EXPECT_EQ(severity("a.py:3: UserWarning: The NVIDIA driver on your system is too old"), Severity::Error);
  EXPECT_EQ(severity("W gpu.cc:64] cudaMemset failed: cudaErrorInvalidValue"), Severity::Error);
}

TEST(Text, WhatAProgramGetsOverIsNoError) {
  const char* const logs[] = {
      "a.py:3: UserWarning: ; Found GPU0 NVIDIA GB10 which is of cuda capability 12.1. ; Minimum and Maximum cuda "
      "capability supported by this version of PyTorch is ; (8.0) - (12.0)",
      "W a.cc:23] Falling back to the CUDA driver for PTX compilation; ptxas does not support CC 8.9",
      "a.py:13: UserWarning: Failed to load image Python extension: '/v/image.so: undefined symbol: _ZN3c105ErrorD1Ev'",
      "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. xFormers was built for:",
      "[TRT] [W] Requested amount of GPU memory (4096 bytes) could not be allocated.",
      "[TRT] [W] Tactic Device request: 720MB Available: 650MB. Device memory is insufficient to use tactic.",
      "a.py:4: UserWarning: Plan failed with a cudnnException: cudnn_status: CUDNN_STATUS_NOT_SUPPORTED",
      "ggml_cuda_host_malloc: failed to allocate 512.00 MiB of pinned memory: out of memory",
      "INFO 05-04 14:43:24 a.py:98] CUDA graphs can take additional memory. If you are running out of memory, use "
      "less."};
  for (const char* log : logs) {
    for (const Finding& finding : findings_of(incident_of(log))) EXPECT_NE(finding.severity, Severity::Error) << log;
  }
}

TEST(Text, AFixNamesTheSettingThatHelps) {
  const std::pair<const char*, const char*> logs[] = {
      {"RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.", "Raise --mem-fraction-static"},
      {"RuntimeError: The detected CUDA version (11.8) mismatches the version that was used to compile", "CUDA_HOME"},
      {"OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376.", "num_stages"},
      {"@std::codecvt::do_in /lib/libstdc++.so.6 ; @parse /v/site-packages/a.so", " -Wl,--exclude-libs,ALL"}};
  for (const auto& [log, fix] : logs) EXPECT_THAT(findings_of(incident_of(log)).at(0).fix, ::testing::HasSubstr(fix));
}

TEST(Text, EveryErrorIsReadInEachOfItsSpellings) {
  for (const api::ErrorInfo& error : api::all_errors()) {
    const auto code = [](const std::string& words) { return incident_of("CUDA error: " + words).messages.at(0).code; };
    EXPECT_EQ(code(std::to_string(error.code)), error.code);
    if (!error.driver_name.empty()) {
      EXPECT_EQ(code(strfmt("CUDA_ERROR_{}", error.driver_name)), error.code);
    }
    if (!error.runtime_name.empty()) {
      EXPECT_EQ(code(strfmt("cudaError{}", error.runtime_name)), error.code);
    }
    if (!error.text.empty()) {
      EXPECT_EQ(code(std::string(error.text)), error.code);
    }
  }
  for (const api::LibraryError& error : api::library_errors()) {
    for (const std::string& words : {std::to_string(error.code), std::string(error.name), std::string(error.text)}) {
      if (words.empty()) continue;
      const Message message = incident_of(strfmt("{}Call failed: {}", error.library, words)).messages.at(0);
      EXPECT_EQ(message.status, error.name) << words;
      EXPECT_FALSE(message.code) << words;
    }
  }
}

TEST(Text, TheSizesOfAFailedAllocationSayWhatToDo) {
  const auto torch = [](const char* request, const char* free, const char* own, const char* used, const char* cached) {
    return strfmt(
        "CUDA out of memory. Tried to allocate {}. GPU 0 has a total capacity of 40.00 GiB of which {} is free. "
        "Including non-PyTorch memory, this process has {} memory in use. Of the allocated memory {} is allocated by "
        "PyTorch, and {} is reserved by PyTorch but unallocated.",
        request, free, own, used, cached);
  };
  const auto cupy = [](int used) {
    return strfmt("cupy.OutOfMemoryError: Out of memory allocating 1,024 bytes (allocated so far: {},000 bytes).",
                  used);
  };
  const std::array<std::string, 3> logs[] = {
      {torch("90.00 GiB", "39 GiB", "1 GiB", "1 MiB", "0 bytes"), "90 GiB, is larger than the whole", "shapes"},
      {torch("20.00 MiB", "2 MiB", "4 GiB", "3 GiB", "1 MiB"), "other processes hold 36 GiB", "nvidia-smi"},
      {torch("2.00 GiB", "1 GiB", "39 GiB", "28 GiB", "10 GiB"), "fragmented: 10 GiB", "expandable_segments"},
      {torch("20.00 MiB", "2 MiB", "39.9 GiB", "39 GiB", "50 MiB"), "has filled the GPU", "torch.no_grad()"},
      {torch("20.00 GiB", "9 GiB", "31 GiB", "30 GiB", "50 MiB"), "one large request", "smaller batch"},
      {"CUDA out of memory. Tried to allocate 2.00 MiB (GPU 0; 8.00 GiB total capacity; 1.00 GiB already allocated; "
       "1.00 "
       "MiB free; 1.10 GiB reserved in total by PyTorch)",
       "holds 6.9 GiB", "CUDA_VISIBLE_DEVICES"},
      {cupy(5) + " ; " + cupy(6) + " ; " + cupy(7), "leak", "from one step to the next"},
      {torch("20.00 MiB", "30 GiB", "10 GiB", "9 GiB", "1 MiB"), "although 30 GiB", "ulimit -v"},
      {cupy(5), "a request for 1 KiB", "free_all_blocks"},
      {"ggml_alloc: allocating 512.00 MiB on device 0: cudaMalloc failed: out of memory", "512 MiB", "-ngl"},
      {"XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2147483648 bytes.", "2 GiB",
       "XLA_PYTHON_CLIENT_MEM_FRACTION"}};
  for (const auto& [log, message, fix] : logs) {
    const Finding finding = findings_of(incident_of(log)).at(0);
    EXPECT_THAT(finding.message, ::testing::HasSubstr(message));
    EXPECT_THAT(finding.fix, ::testing::HasSubstr(fix));
  }
}

TEST(Text, RanksAreComparedWithEachOther) {
  const auto waits = [](int rank, int sequence, const char* operation, int size = 8) {
    return strfmt(
        "[rank{0}]: [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={1}, OpType={2}, "
        "NumelIn={3}, NumelOut={3}) ; ",
        rank, sequence, operation, size);
  };
  const std::string two = waits(0, 5, "ALLREDUCE") + waits(1, 5, "ALLREDUCE");
  const std::pair<std::string, const char*> logs[] = {
      {two + waits(2, 5, "BROADCAST"), "rank 2 in BROADCAST #5, but ranks 0-1 in ALLREDUCE #5"},
      {two + waits(2, 4, "ALLREDUCE"), "rank 2 in ALLREDUCE #4"},
      {two + waits(2, 5, "ALLREDUCE", 9), "9 elements on rank 2"},
      {two + waits(3, 5, "ALLREDUCE"), "rank 2 did not report"},
      {two + "[rank2]: [PG ID 0 Rank 2] Last enqueued NCCL work: 4, last completed NCCL work: 4.",
       "rank 2 never entered"},
      {two, "ranks 0-1 timed out in ALLREDUCE #5"},
      {waits(0, 5, "SEND") + waits(1, 7, "RECV"), "timed out"},
      {waits(0, 5, "ALLTOALL_BASE") + waits(1, 5, "ALLTOALL_BASE", 9), "timed out"},
      {"Process 7: python a.py ; Thread 7 (idle): \"MainThread\" ; step (a.py:3) ; Process 8: python a.py ; Thread 8 "
       "(idle): "
       "\"MainThread\" ; save (a.py:9) ; Process 9: python a.py ; Thread 9 (idle): \"MainThread\" ; step (a.py:3)",
       "process 8 is in save() at a.py:9, while 2 others wait in step()"}};
  for (const auto& [log, message] : logs)
    EXPECT_THAT(findings_of(incident_of(log)).at(0).message, ::testing::HasSubstr(message));
}

TEST(Text, ARandomPrefixDoesNotChangeAVerdict) {
  const auto verdict = [](const Incident& incident) {
    const Findings findings = findings_of(incident);
    return findings.empty() ? ""
                            : strfmt("{}:{}", id_of(findings[0].cause), findings[0].location.value_or(Location{}).line);
  };
  std::mt19937 random(1);
  for (const Case& one : cases()) {
    const std::string text = testing::with_random_prefix(expanded(split(one.line, " | ").at(1)), random);
    EXPECT_EQ(verdict(incident_in(text)), verdict(one.faulty)) << text;
  }
  for (const auto& entry : std::filesystem::directory_iterator(CULPRIT_TEST_DIR "/../../collect/log/samples")) {
    std::string sample = read_file(entry.path(), 1 << 20);
    sample.erase(0, sample.find('\n') + 1);
    const std::string expected = verdict(incident_in(sample));
    random.seed(sample.size());
    for (int i = 0; i < 20; ++i) {
      const std::string text = testing::with_random_prefix(sample, random);
      EXPECT_EQ(verdict(incident_in(text)), expected) << text;
    }
  }
}

TEST(Text, VersionsAreComparedAsFarAsBothGo) {
  EXPECT_EQ(version_in_range("3", "3.1", "3.1"), InRange::CannotTell);
  EXPECT_EQ(version_in_range("3.1.9", "3.1", "3.1"), InRange::Yes);
  EXPECT_EQ(version_in_range("3.10", "3.1", "3.9"), InRange::No);
  EXPECT_EQ(version_in_range("580.65.06", "", "594"), InRange::Yes);
  EXPECT_EQ(version_in_name("/v/libcudart-a7b20f20.so.11.0").library, "libcudart");
  EXPECT_EQ(version_in_name("libcuda.so.1").version, "");
}

TEST(Text, ABadListOfDefectsNamesItsFault) {
  const std::pair<std::string, const char*> lists[] = {
      {"{", "is not JSON"},
      {"[]", "must be an object"},
      {std::string(100000, '['), "nested more than 8"},
      {R"({"defect": []})", "\"defect\" is not a known field"},
      {R"({"defects": [{}]})", "entry 1 of defects: \"signature\" is missing"},
      {R"({"defects": [{"signature": {"top": "("}}]})", "\"top\" has a bad regular expression"},
      {R"({"defects": [{"signature": {"line": ".*"}}]})", "matches everything"},
      {R"({"defects": [{"signature": {"signals": "SIGSEGV"}}]})", "needs one of"},
      {R"({"defects": [{"signature": {"top": "a"}, "component": 3}]})", "\"component\" must be text"}};
  for (const auto& [text, fault] : lists) {
    Knowledge knowledge;
    const std::string& json = text;
    EXPECT_THAT([&] { add_knowledge(knowledge, json, "mine.json"); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(fault)));
  }
}

}  // namespace
}  // namespace culprit
