#include "layer/stack.h"

#include <bit>

#include "journal/journal.h"
#include "layer/unwind_rule.h"

namespace culprit::layer {
namespace {

// `check` is the address XOR the rule, so an entry that is read while it is being replaced matches nothing.
struct CachedRule {
  journal::Shared<uint64_t> check;
  journal::Shared<uint64_t> rule;
};

constexpr size_t kCachedRules = 1 << 14;
constexpr size_t kProbes = 4;
std::array<CachedRule, kCachedRules + kProbes> cached_rules;

size_t home_of(uint64_t pc) { return (pc ^ (pc >> 14)) % kCachedRules; }

[[gnu::noinline]] uint64_t search_rule(uint64_t pc) {
  CachedRule* place = &cached_rules[home_of(pc) + journal::now() / 8 % kProbes];
  for (CachedRule& entry : std::span(cached_rules).subspan(home_of(pc), kProbes)) {
    const uint64_t rule = entry.rule;
    if ((entry.check ^ rule) == pc) return rule;
    if (entry.check == 0) {
      place = &entry;
      break;
    }
  }
  const auto rule = std::bit_cast<uint64_t>(unwind_rule_for(pc));
  place->rule = rule;
  place->check = pc ^ rule;
  return rule;
}

UnwindRule rule_for(uint64_t pc) {
  const CachedRule& entry = cached_rules[home_of(pc)];
  uint64_t rule = entry.rule;
  if ((entry.check ^ rule) != pc) [[unlikely]] {
    rule = search_rule(pc);
  }
  return std::bit_cast<UnwindRule>(rule);
}

uint64_t without_signature(uint64_t pc) {
#ifdef __aarch64__
  // The signature's width depends on the kernel. A processor that has none takes this for a no-op.
  asm("mov x30, %0; hint #7 /* xpaclri */; mov %0, x30" : "+r"(pc) : : "x30");
  return pc;
#else
  return pc;
#endif
}

// Writes a Trail, if there is one. Most frames save the frame pointer only as an ordinary register, whose value changes
// from call to call, so it joins the trail only when a later frame relies on it.
class TrailWriter {
 public:
  TrailWriter(Trail* trail, const Frame& start) : trail_(trail) {
    if (trail == nullptr) return;
    trail->start = start;
    trail->count = 0;
    trail->needs_frame_pointer = false;
  }

  TrailWriter(const TrailWriter&) = delete;

  ~TrailWriter() {
    if (trail_ == nullptr) return;
    if (trail_->count == 0) trail_->start.pc = 0;
    for (; trail_->count % Trail::kGroup != 0; ++trail_->count)
      trail_->words[trail_->count] = trail_->words[trail_->count - 1];
  }

  uint64_t read(uint64_t address) {
    const uint64_t value = word_at(address);
    if (trail_ == nullptr) return value;
    const uint64_t offset = address - trail_->start.stack_pointer;
    if (trail_->count < trail_->words.size() && offset <= UINT32_MAX) {
      trail_->words[trail_->count++] = {static_cast<uint32_t>(offset), static_cast<uint32_t>(value)};
    } else {
      trail_->start.pc = 0;
    }
    return value;
  }

  uint64_t read_frame_pointer(uint64_t address) { return word_at(frame_pointer_home_ = address); }

  void rely_on_frame_pointer() {
    if (frame_pointer_home_ != 0) {
      read(frame_pointer_home_);
    } else if (trail_ != nullptr) {
      trail_->needs_frame_pointer = true;
    }
  }

 private:
  Trail* trail_;
  uint64_t frame_pointer_home_ = 0;  // 0 while it is the register's own value
};

}  // namespace

size_t walk_stack(Frame frame, std::span<uint64_t> into, Trail* trail) {
  // A frame pointer that the program has overwritten must not lead the walk off the stack.
  constexpr uint64_t kLargestDynamicFrame = 8 << 20;
  TrailWriter stack(trail, frame);
  size_t depth = 0;
  for (uint64_t pc = without_signature(frame.pc); pc != 0 && depth < into.size();) {
    into[depth++] = pc;
    const UnwindRule rule = rule_for(pc);
    if (rule.known == 0 || depth == into.size()) break;
    uint64_t address = frame.stack_pointer + rule.frame_offset;
    if (rule.from_frame_pointer != 0) {
      stack.rely_on_frame_pointer();
      if (frame.frame_pointer - frame.stack_pointer > kLargestDynamicFrame) break;
      address = frame.frame_pointer + rule.frame_offset;
      if (rule.indirect != 0) [[unlikely]] {
        address = stack.read(frame.frame_pointer - rule.frame_offset);
        if (address - frame.stack_pointer > kLargestDynamicFrame) break;
        frame.frame_pointer = stack.read_frame_pointer(frame.frame_pointer);
      }
    }
    pc = without_signature(stack.read(address - 8 * uint64_t{rule.return_below}));
    if (rule.frame_pointer_below != 0)
      frame.frame_pointer = stack.read_frame_pointer(address - 8 * uint64_t{rule.frame_pointer_below});
    frame.stack_pointer = address;
  }
  return depth;
}

void forget_unwind_rules() {
  for (CachedRule& entry : cached_rules) {
    if (entry.check != 0) entry.check = 0;
  }
}

}  // namespace culprit::layer
