#include "layer/python_stack.h"

#include <pthread.h>

#include <bit>
#include <cstring>
#include <utility>

#include "cpython/line_table.h"
#include "cpython/objects.h"
#include "journal/stacks.h"
#include "layer/depot.h"
#include "layer/python.h"
#include "layer/stack_cache.h"

namespace culprit::layer {
namespace {

// The interpreter's markers count too.
constexpr size_t kMostPythonFrames = 128;

struct InterpreterMemory {
  template <typename T>
  T get(uint64_t address) const {
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }
};

using OwnObjects = PythonObjects<InterpreterMemory>;

uint64_t hash_step(uint64_t hash, uint64_t word) { return std::rotl(journal::mix(hash ^ word), 29); }

constexpr unsigned kIdBits = 24;

// Depot ids by hash, for all threads. An entry is one word: 40 bits of the hash, and the id.
class IdCache {
 public:
  // 0 if it is not there.
  uint32_t find(uint64_t hash) const {
    for (const journal::Shared<uint64_t>& way : sets_[set_of(hash)]) {
      const uint64_t difference = way ^ (hash << kIdBits);
      if (difference >> kIdBits == 0) return static_cast<uint32_t>(difference);
    }
    return 0;
  }

  // The newest comes first, and the oldest leaves.
  void add(uint64_t hash, uint32_t id) {
    Set& set = sets_[set_of(hash)];
    for (size_t way = set.size(); way-- > 1;) set[way] = set[way - 1];
    set[0] = hash << kIdBits | id;
  }

 private:
  static constexpr unsigned kSetBits = 13;
  using Set = std::array<journal::Shared<uint64_t>, 4>;

  static size_t set_of(uint64_t hash) { return hash >> (64 - kSetBits); }

  alignas(sizeof(Set)) std::array<Set, 1 << kSetBits> sets_;
};

constinit IdCache stack_ids{};
constinit IdCache line_ids{};

// A frame is known by its code object's address, which a later code object may get. So the layer follows their ends.
// Each address shares one of these counts with others. It is odd while a cached id depends on such an address.
constinit std::array<journal::Shared<uint32_t>, 1 << 14> code_generations{};
// Grows whenever one of those ends.
constinit journal::Shared<uint32_t> code_epoch{};

using Deallocator = void(void*);
constinit journal::Shared<Deallocator*> code_deallocator{};
constinit journal::Shared<uint64_t> code_type{};

journal::Shared<uint32_t>& generation_of(uint64_t code) {
  return code_generations[(journal::mix(code) >> 32) % code_generations.size()];
}

void deallocate_code(void* code) {
  journal::Shared<uint32_t>& generation = generation_of(reinterpret_cast<uint64_t>(code));
  if (const uint32_t seen = generation; (seen & 1) != 0) {
    generation.replace_if(seen, seen + 1);
    code_epoch.add(1);
  }
  code_deallocator.acquire()(code);
}

// The type comes from an object, because a program that embeds Python may have its own copy of PyCode_Type.
bool is_followed_code(const OwnObjects& objects, const PythonLayout& layout, uint64_t object) {
  if (object == 0) return false;
  const uint64_t type = objects.pointer_at(object + layout.object_type);
  if (const uint64_t known = code_type.acquire(); known != 0) return type == known;
  if (std::strcmp(reinterpret_cast<const char*>(objects.pointer_at(type + layout.type_name)), "code") != 0)
    return false;
  auto& slot = *reinterpret_cast<journal::Shared<Deallocator*>*>(type + layout.type_dealloc);
  if (Deallocator* original = slot.acquire(); original != deallocate_code) {
    code_deallocator.replace_if(nullptr, original);
    slot.publish(deallocate_code);
  }
  code_type.publish(type);
  return true;
}

// The thread's state, if it lasts as long as the interpreter. To ask for it takes four calls into cold code.
struct LastingState {
  uint64_t state;
  uint64_t thread_id;
};
constinit thread_local LastingState lasting_state{};

// 0 if the thread has none. The check also keeps the layer out of a modified interpreter whose structures differ.
[[gnu::noinline]] uint64_t ask_for_state(const PythonInterpreter& python) {
  const uint64_t state = python.is_initialized() != 0 ? python.state_of_this_thread() : 0;
  lasting_state = {};
  if (state == 0 || word_at(state + python.layout.thread_id) != pthread_self()) return 0;
  // From CPython 3.11 on, the first thread's is a part of the runtime's variable.
  if (state - python.runtime < python.runtime_size) lasting_state = {state, pthread_self()};
  return state;
}

// 0 if the thread runs no Python. While the interpreter shuts down, it frees the frames of threads that still run.
[[gnu::always_inline]] inline uint64_t innermost_frame(const PythonInterpreter& python) {
  uint64_t state = lasting_state.state;
  if (state == 0 || word_at(python.runtime + python.layout.finalizing) != 0 ||
      word_at(state + python.layout.thread_id) != lasting_state.thread_id) [[unlikely]] {
    state = ask_for_state(python);
    if (state == 0) return 0;
  }
  return OwnObjects({}, python.layout).current_frame(state);
}

std::string_view read_text(const OwnObjects& objects, uint64_t object, std::span<char> into) {
  const auto text = objects.text_at(object);
  if (!text) return {};
  return to_utf8({reinterpret_cast<const uint8_t*>(text->data), text->length * text->width}, text->width, into);
}

int line_of(const OwnObjects& objects, const PythonLayout& layout, uint64_t frame) {
  const uint64_t code = objects.code_of(frame);
  const uint64_t table = objects.pointer_at(code + layout.line_table);
  return python_line_at(
      layout.minor,
      {reinterpret_cast<const uint8_t*>(table + layout.bytes_data), objects.pointer_at(table + layout.bytes_size)},
      InterpreterMemory().get<int32_t>(code + layout.first_line), objects.instruction_offset(frame));
}

template <typename T>
uint32_t intern_value(journal::Journal& journal, const T& value) {
  return intern(journal, std::as_bytes(std::span(&value, 1)));
}

uint32_t intern_line(journal::Journal& journal, const OwnObjects& objects, const PythonLayout& layout, uint64_t frame) {
  const uint64_t code = objects.code_of(frame);
  journal::Shared<uint32_t>& generation = generation_of(code);
  if ((generation & 1) == 0) generation.set_bits(1);
  const uint64_t hash = journal::mix(hash_step(hash_step(hash_step(0, uint64_t{stack_epoch} << 32 | generation), code),
                                               objects.instruction_offset(frame)));
  if (const uint32_t known = line_ids.find(hash)) return known;
  std::array<char, 1024> room;
  const uint32_t function = intern(journal, read_text(objects, objects.pointer_at(code + layout.name), room));
  const uint32_t file = intern(journal, read_text(objects, objects.pointer_at(code + layout.filename), room));
  const uint32_t id = intern_value(journal, journal::PythonLine{function, file, line_of(objects, layout, frame)});
  line_ids.add(hash, id);
  return id;
}

// 0 if there are no frames.
[[gnu::noinline]] uint32_t intern_frames(journal::Journal& journal, const PythonLayout& layout, uint64_t frame) {
  // A recursive program can have any number of stacks, and must leave room for the names of kernels and modules.
  constexpr size_t kFewFrames = 8;
  const size_t most = journal.depot.used < journal::Depot::kWords / 2 ? kMostPythonFrames : kFewFrames;
  const OwnObjects objects({}, layout);
  std::array<journal::PythonFrame, kMostPythonFrames> frames;
  size_t count = 0;
  for (size_t steps = 0; frame != 0 && steps < most; ++steps, frame = objects.previous(frame)) {
    const PythonFrameRole role = objects.role_of(frame);
    if (role != PythonFrameRole::Marker) {
      if (!is_followed_code(objects, layout, objects.code_of(frame))) break;
      frames[count++] = {intern_line(journal, objects, layout, frame), 0};
    }
    if (role != PythonFrameRole::Inner && count > 0) frames[count - 1].ends_activation = 1;
  }
  return count > 0 ? intern(journal, std::as_bytes(std::span(frames).first(count))) : 0;
}

// Where the thread's last walk found each link. The next one mostly goes the same way, and a framework's work in
// between has pushed the frames out of the nearest cache, so to fetch them all at once saves a third of the time.
struct LastWalk {
  size_t count;
  std::array<uint64_t, 48> links;

  void prefetch() const {
    for (const uint64_t link : std::span(links).first(count)) __builtin_prefetch(reinterpret_cast<const void*>(link));
  }
};

constinit thread_local LastWalk last_walk{};

// It reads only the frames, and not their code objects.
[[gnu::always_inline]] inline uint64_t hash_frames(const PythonLayout& layout, uint64_t frame, uint64_t seed) {
  const uint64_t code = layout.code;
  const uint64_t instruction = layout.instruction;
  const uint64_t previous = layout.previous;
  const uint64_t instruction_bits = layout.minor <= 10 ? UINT32_MAX : UINT64_MAX;
  uint64_t hash = hash_step(hash_step(0, uint64_t{stack_epoch} << 32 | code_epoch), seed);
  size_t steps = 0;
  for (; frame != 0 && steps < kMostPythonFrames; ++steps, frame = word_at(frame + previous)) {
    if (steps < last_walk.links.size()) last_walk.links[steps] = frame + previous;
    hash = hash_step(hash, word_at(frame + code) + std::rotl(word_at(frame + instruction) & instruction_bits, 32));
  }
  last_walk.count = std::min(steps, last_walk.links.size());
  return journal::mix(hash);
}

[[gnu::noinline]] uint32_t intern_mixed(journal::Journal& journal, uint32_t native, uint32_t python,
                                        uint32_t backward_caller) {
  if (python == 0 && backward_caller == 0) return native;
  const uint32_t id = intern_value(
      journal,
      journal::MixedStack{.native = native,
                          .python = python,
                          .backward_caller = backward_caller,
                          .interpreter = reinterpret_cast<uint64_t>(python_interpreter.get()->is_initialized)});
  return id != 0 ? id : native;
}

constinit thread_local bool is_autograd_thread = false;
// The engine does not survive a fork, so this is always an id in the present journal when one of its threads reads it.
constinit journal::Shared<uint32_t> latest_backward_call{};

}  // namespace

[[gnu::noinline, gnu::hot]] uint32_t with_python_frames(journal::Journal& journal, uint32_t native, PythonMemo& memo) {
  last_walk.prefetch();
  const PythonInterpreter& python = *python_interpreter.acquire();
  const uint64_t frame = innermost_frame(python);
  const uint32_t backward_caller = is_autograd_thread ? latest_backward_call.acquire() : 0;
  last_python_place = 0;
  if ((frame | backward_caller) == 0) [[unlikely]] {
    return native;
  }
  const uint64_t frames = hash_frames(python.layout, frame, backward_caller);
  last_python_place = frames >> 32 | 1;
  const uint64_t hash = journal::mix(hash_step(frames, native));
  const uint64_t key = hash >> kIdBits << kIdBits;
  if (const uint64_t difference = memo ^ key; difference >> kIdBits == 0) [[likely]] {
    return static_cast<uint32_t>(difference);
  }
  uint32_t id = stack_ids.find(hash);
  if (id == 0) [[unlikely]] {
    id = intern_mixed(journal, native, intern_frames(journal, python.layout, frame), backward_caller);
    stack_ids.add(hash, id);
  }
  memo = key | id;
  return id;
}

uint32_t intern_python_stack(journal::Journal& journal, uint32_t native, std::span<const journal::PythonFrame> frames) {
  return frames.empty() ? native : intern_mixed(journal, native, intern(journal, std::as_bytes(frames)), 0);
}

void note_backward_call(journal::Journal& journal) {
  // A checkpoint calls the engine again from inside it, which is still work for the first caller.
  if (is_autograd_thread) return;
  const PythonInterpreter& python = *python_interpreter.acquire();
  const uint64_t frame = innermost_frame(python);
  constexpr uint64_t kNoStackId = UINT64_MAX;
  const uint64_t hash = hash_frames(python.layout, frame, kNoStackId);
  uint32_t id = stack_ids.find(hash);
  if (id == 0) {
    id = intern_frames(journal, python.layout, frame);
    stack_ids.add(hash, id);
  }
  latest_backward_call.publish(id);
}

void note_autograd_thread() {
  is_autograd_thread = true;
  // PyTorch has made it a state, and keeps that while the thread works.
  lasting_state = {ask_for_state(*python_interpreter.acquire()), pthread_self()};
}

void SavedPythonStack::capture() {
  count_ = 0;
  const PythonInterpreter* python = python_interpreter.acquire();
  if (python == nullptr) return;
  const PythonLayout& layout = python->layout;
  const OwnObjects objects({}, layout);
  constexpr size_t kRoomForAFrame = 512;
  std::span<char> room(text_);
  uint64_t frame = innermost_frame(*python);
  for (size_t steps = 0; frame != 0 && steps < frames_.size() && room.size() >= kRoomForAFrame;
       ++steps, frame = objects.previous(frame)) {
    const PythonFrameRole role = objects.role_of(frame);
    if (role != PythonFrameRole::Marker) {
      const uint64_t code = objects.code_of(frame);
      if (!is_followed_code(objects, layout, code)) break;
      const auto save = [&](uint64_t member) {
        const size_t size = read_text(objects, objects.pointer_at(code + member), room).size();
        room = room.subspan(size);
        return static_cast<uint16_t>(size);
      };
      frames_[count_++] = {save(layout.name), save(layout.filename), line_of(objects, layout, frame), false};
    }
    if (role != PythonFrameRole::Inner && count_ > 0) frames_[count_ - 1].ends_activation = true;
  }
}

uint32_t SavedPythonStack::with_native(journal::Journal& journal, uint32_t native) const {
  std::array<journal::PythonFrame, kMostPythonFrames> frames;
  const char* text = text_.data();
  const auto take = [&](size_t size) {
    return intern(journal, std::string_view(std::exchange(text, text + size), size));
  };
  for (size_t i = 0; i < count_; ++i) {
    const SavedFrame& saved = frames_[i];
    frames[i] = {
        intern_value(journal, journal::PythonLine{take(saved.function_size), take(saved.file_size), saved.line}),
        saved.ends_activation};
  }
  return intern_python_stack(journal, native, std::span(frames).first(count_));
}

}  // namespace culprit::layer
