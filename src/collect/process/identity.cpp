#include "collect/process/identity.h"

#include <sys/utsname.h>

#include "base/format.h"
#include "base/pattern.h"
#include "collect/process/journal_file.h"
#include "collect/process/proc.h"
#include "evidence/environment.h"
#include "evidence/secrets.h"

namespace culprit {
namespace {

std::string uuid_text(std::span<const std::byte> bytes) {
  std::string text = bytes.empty() ? "" : "GPU";
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 16); ++i) {
    text += strfmt("{}{:02x}", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", static_cast<int>(bytes[i]));
  }
  return text;
}

std::string without_layer(const std::string& entry) {
  static const Pattern kOwn(R"(:?[^=: ]*/libculprit_\w+\.so)");
  return kOwn.replace_all(entry, "");
}

}  // namespace

void read_identity(int tid, Identity& identity) {
  identity.command = without_secrets(read_words(tid, "cmdline"));
  identity.environment.clear();
  identity.numbering.clear();
  if (utsname system{}; uname(&system) == 0) identity.host = system.nodename;
  adopt_environment(identity, read_words(tid, "environ"));
  for (std::string& entry : identity.environment) entry = without_layer(entry);
  std::erase(identity.environment, "LD_PRELOAD=");
}

void add_device(Identity& identity, const journal::Journal& journal, std::span<const Module> modules) {
  static const Pattern kDriver(R"(/libcuda\.so\.(\d{3}\.[\d.]+)$)");
  for (const Module& module : modules) {
    if (const Match match = kDriver.find(module.path)) identity.driver_version = match.text(1);
  }
  uint64_t latest = 0;
  for (const journal::ThreadLog& log : in_use(journal.threads, journal.thread_count)) {
    const auto device = static_cast<uint8_t>(log.device.get());
    if (device >= journal.devices.size() || log.last_call().at.time < latest) continue;
    latest = log.last_call().at.time;
    identity.device = device;
    identity.gpu = depot_text(journal, journal.devices[device].name);
    identity.gpu_uuid = uuid_text(depot_bytes(journal, journal.devices[device].uuid));
  }
}

}  // namespace culprit
