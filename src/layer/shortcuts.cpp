#include "layer/shortcuts.h"

#include <utility>

#include "api/errors.h"
#include "layer/bindings.h"
#include "layer/live_handles.h"

namespace culprit::layer {
namespace {

enum class ShortcutKind : uint8_t { None, Query, Setting, StreamSetting };

// None of these functions takes more words, or a float.
using ShortCall = uint64_t(uint64_t, uint64_t, uint64_t);
constexpr unsigned kShortCallWords = 3;

struct alignas(32) Shortcut {
  ShortCall* real;
  ShortCall* thunk;
  api::FastPathInfo handles;
};

// Each has code of its own, so that it needs no argument to tell it which function it stands for.
constexpr auto kShortcutKinds = [] {
  using enum ShortcutKind;
  return std::array{Query, Query, Query, Query, Query, Setting, Setting, Setting, StreamSetting};
}();

constinit std::array<Shortcut, kShortcutKinds.size()> shortcuts{};

ShortcutKind shortcut_kind(const api::Function& function) {
  using enum ShortcutKind;
  if (function.words > kShortCallWords) return None;
  if (function.setting) return function.routine == api::Routine::Binding ? StreamSetting : Setting;
  return function.query ? Query : None;
}

// A query matters only where it fails for being made at all: during exit, in a forked child and in a host callback.
uint64_t pass_query(const Shortcut& shortcut, uint64_t first, uint64_t second, uint64_t third) {
  if (queries_pass != 0) [[likely]] {
    const uint64_t answer = shortcut.real(first, second, third);
    // Otherwise it was made in a host callback, and no harm comes of asking again.
    if (static_cast<int32_t>(answer) != api::kNotPermitted) [[likely]] {
      return answer;
    }
  }
  return shortcut.thunk(first, second, third);
}

// If another thread destroys one of the handles during the call, the use that follows shows it.
bool is_routine_setting(const api::FastPathInfo& handles, uint64_t handle, std::optional<uint64_t> stream) {
  journal::ThreadLog* log = this_thread.log;
  if (log == nullptr || inside_main == 0) return false;
  const journal::Journal& journal = *this_thread.journal;
  const uint32_t subject = remembered_handle(journal, *log, handles.subject, handle);
  if (subject == 0 || !stream) return subject != 0;
  uint32_t index = 0;
  if (!api::is_built_in(api::Kind::Stream, *stream)) {
    index = remembered_handle(journal, *log, api::Kind::Stream, *stream);
    if (index == 0) return false;
  }
  return !is_new_binding(journal.objects[subject], stream_meant(handles, *stream), journal.objects[index]);
}

template <size_t kSlot>
[[gnu::flatten, gnu::hot, gnu::aligned(64)]] uint64_t take_shortcut(uint64_t first, uint64_t second, uint64_t third) {
  constexpr ShortcutKind kKind = kShortcutKinds[kSlot];
  const Shortcut& shortcut = std::get<kSlot>(shortcuts);
  if (kKind == ShortcutKind::Query) return pass_query(shortcut, first, second, third);
  const auto stream = kKind == ShortcutKind::StreamSetting ? std::optional(second) : std::nullopt;
  if (is_routine_setting(shortcut.handles, first, stream)) [[likely]] {
    return shortcut.real(first, second, third);
  }
  return shortcut.thunk(first, second, third);
}

constexpr auto kShortcutCode = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
  return std::array{take_shortcut<kSlot>...};
}(std::make_index_sequence<kShortcutKinds.size()>());

}  // namespace

void claim_shortcut(const Hook& hook, uint64_t thunk) {
  const Shortcut claimed{reinterpret_cast<ShortCall*>(hook.real), reinterpret_cast<ShortCall*>(thunk), hook.fast_path};
  for (size_t slot = 0; slot < shortcuts.size(); ++slot) {
    // A library that is loaded again gets its old thunks.
    const bool is_free = shortcuts[slot].thunk == nullptr || shortcuts[slot].thunk == claimed.thunk;
    if (!is_free || kShortcutKinds[slot] != shortcut_kind(*hook.function)) continue;
    shortcuts[slot] = claimed;
    return;
  }
}

uint64_t shortcut_for(uint64_t thunk) {
  const size_t slot =
      std::ranges::find(shortcuts, reinterpret_cast<ShortCall*>(thunk), &Shortcut::thunk) - shortcuts.begin();
  return slot < shortcuts.size() ? reinterpret_cast<uint64_t>(kShortcutCode[slot]) : thunk;
}

uint64_t thunk_behind(uint64_t address) {
  const size_t slot = std::ranges::find(kShortcutCode, reinterpret_cast<ShortCall*>(address)) - kShortcutCode.begin();
  return slot < shortcuts.size() ? reinterpret_cast<uint64_t>(shortcuts[slot].thunk) : address;
}

}  // namespace culprit::layer
