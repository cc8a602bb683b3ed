// `run`, `explain` and `doctor` say of an error what the one table says.
#include <gmock/gmock.h>

#include "api/errors.h"
#include "base/format.h"
#include "causes/common/error_codes.h"
#include "causes/common/symptoms.h"
#include "collect/log/log.h"
#include "verdict/arbiter.h"
#include "verdict/process_report.h"

namespace culprit {
namespace {

// Nothing else is wrong with it, so the driver's answer is all that there is to go by.
Machine sound_machine() {
  const std::optional<Version> version = Version::parse("580.65.06");
  return {.kernel_module = version,
          .driver = DriverLibrary{.path = "/usr/lib/libcuda.so.1", .version = version},
          .user = {"dev", 1000},
          .nodes = {{"/dev/nvidiactl", 0, 0, 0666}, {"/dev/nvidia0", 0, 0, 0666}, {"/dev/nvidia-uvm", 0, 0, 0666}}};
}

Findings doctor_on(int error) {
  Machine machine = sound_machine();
  machine.probe = DriverProbe{.cuda = Version(13, 0), .init = error};
  return judge({.machine = &machine}).findings;
}

Findings run_on(int error) {
  Activity activity{.journalled = true, .ended = true, .driver_calls = 1, .set_up_errors = {error}};
  activity.process.identity.exit_status = 1;
  SetUp set_up{.machine = sound_machine()};
  set_up.map.files.push_back({{.binary = std::make_shared<Binary>()}});
  set_up.map.scopes = {{0}};
  return report_of(activity, set_up).findings;
}

Findings explain_on(const api::ErrorInfo& info) {
  static const LogPatterns kPatterns(phrases_of(built_in_knowledge()));
  LogReader reader(kPatterns);
  reader.feed(strfmt("cuInit failed: CUDA_ERROR_{}\n", info.driver_name));
  return judge(reader.finish().incidents.at(0), built_in_knowledge()).findings;
}

TEST(ErrorTable, TheLayerSeesTheSameKinds) {
  for (int code = -2; code < 1100; ++code) EXPECT_EQ(api::error_kind(code), api::error_info(code).kind) << code;
}

TEST(ErrorTable, EveryCommandGivesItsCauseForAnErrorOfCuInit) {
  constexpr int kNotSupported = 801;
  for (const api::ErrorInfo& info : api::all_errors()) {
    if (info.driver_name.empty() || (info.kind != api::ErrorKind::StartUp && info.code != kNotSupported)) continue;
    for (const auto& [command, findings] :
         {std::pair("run", run_on(info.code)), {"doctor", doctor_on(info.code)}, {"explain", explain_on(info)}}) {
      SCOPED_TRACE(strfmt("{} on error {}", command, info.code));
      ASSERT_FALSE(findings.empty());
      EXPECT_EQ(id_of(findings[0].cause), id_of(cause_of(info))) << findings[0].message;
      // A program that only looks for CUDA, as this one does, must expect a machine without it.
      EXPECT_TRUE(is_error(findings[0]) || findings[0].cause == Cause::DriverMissing);
    }
  }
}

}  // namespace
}  // namespace culprit
