#include "layer/lifetimes.h"

#include "layer/depot.h"
#include "layer/driver.h"
#include "layer/live_handles.h"
#include "layer/object_table.h"

namespace culprit::layer {
namespace {

using api::Role;
using journal::Reference;

// Of any primary context. It only tells whether one came between two readings.
journal::Shared<uint32_t> retain_count;

int device_argument(const Call& call) {
  for (const api::Parameter& parameter : call.function.parameters) {
    if (parameter.type == 'd') return static_cast<int>(call.words[parameter.word]);
  }
  return -1;
}

journal::Device* device_named_by(const Call& call) {
  const auto device = static_cast<size_t>(device_argument(call));
  return device < call.journal.devices.size() ? &call.journal.devices[device] : nullptr;
}

journal::Moment on_device(const journal::Moment& moment, int device) {
  journal::Place place = moment.place;
  place.device = device;
  return {moment.time, place};
}

Reference owner_of(const Call& call, api::Kind kind) {
  const api::Kind wanted = api::facts_of(kind).owner;
  for (const api::Parameter& input : call.function.inputs) {
    if (input.kind != wanted && !(kind == api::Kind::Function && input.kind == api::Kind::Kernel)) continue;
    const uint32_t index =
        input.steps.empty() ? journal::find_object(call.journal, input.kind, call.words[input.word]) : 0;
    // If it is dead here yet the call succeeded, its value has come back unseen.
    if (index != 0 && journal::is_alive(call.journal, call.journal.objects[index])) return life_of(call.journal, index);
  }
  return {};
}

Reference context_of(Call& call, const api::Parameter& output, Reference owner) {
  if (api::facts_of(output.kind).binding == api::Binding::Free) return {};
  if (const Reference inherited = object_of(call.journal, owner).context; inherited.index != 0) return inherited;
  // What a getter merely passes on, and a green context's stream, need not belong to the current context.
  const bool is_made_here = output.role != Role::Get || owner.index != 0 || api::is_memory(output.kind);
  const bool is_green = call.journal.objects[call.first].kind == api::Kind::GreenContext;
  if (!is_made_here || is_green) return {};
  // A green context is a view of the primary one. Of all that is made through it, only streams end with it.
  const Reference current = refresh_context(call);
  const bool is_view = object_of(call.journal, current).owner.get().index != 0;
  return is_view && output.kind != api::Kind::Stream ? Reference{} : current;
}

uint64_t size_of(const Call& call, uint64_t address) {
  uint64_t size = 1;
  bool given = false;
  for (const api::Parameter& parameter : call.function.parameters) {
    const uint64_t word = call.words[parameter.word];
    if (parameter.role == Role::SizePointer && word == 0) return allocation_size(address);
    if (parameter.role != Role::Size && parameter.role != Role::SizePointer) continue;
    size *= parameter.role == Role::Size ? word : OwnMemory().get<uint64_t>(word);
    given = true;
  }
  return given ? size : allocation_size(address);
}

uint32_t name_given(const Call& call) {
  const api::Parameter& last = call.function.parameters.back();
  const auto* text = reinterpret_cast<const char*>(call.words[last.word]);
  return last.type == 's' && text != nullptr ? intern(call.journal, text) : 0;
}

uint8_t flags_of(const Call& call, const api::Parameter& output) {
  using journal::Object;
  if (call.function.operation == api::Operation::Retain) return Object::kPrimary;
  if (call.function.operation == api::Operation::Share) return Object::kExported;
  if (output.role == Role::Get) return call.function.operation == api::Operation::EndCapture ? 0 : Object::kFound;
  if (output.kind != api::Kind::Stream) return 0;
  const uint64_t flags =
      api::argument(call.function, "Flags", call.words) | api::argument(call.function, "flags", call.words);
  return (flags & 1) != 0 ? Object::kNonBlocking : 0;
}

// Whether a getter's answer tells nothing new.
bool is_known(const Call& call, api::Kind kind, uint64_t value) {
  const uint32_t index = journal::find_object(call.journal, kind, value);
  const journal::Object& object = call.journal.objects[index];
  // A thread's current context, and a node's event, are handed back even after they were destroyed.
  const bool has_live_source = call.function.operation == api::Operation::Retain || call.stream != 0 ||
                               call.journal.objects[call.first].kind == api::Kind::GreenContext;
  if (kind == api::Kind::Context && !has_live_source) return true;
  if ((object.flags & journal::Object::kQuarantined) != 0) return true;
  return index != 0 && journal::is_alive(call.journal, object) && !journal::is_being_destroyed(call.journal, object);
}

// False if the value is new.
bool add_sharer(const Call& call, api::Kind kind, uint64_t value, const ScopedLock&) {
  const uint32_t index = journal::find_object(call.journal, kind, value);
  journal::Object& object = call.journal.objects[index];
  if (index == 0 || !journal::is_alive(call.journal, object)) return false;
  object.sharers = object.sharers + 1;
  return true;
}

void note_creation(Call& call, const api::Parameter& output) {
  uint64_t value = call.words[output.word];
  if (value != 0 && output.role != Role::Adopt) {
    value = output.type == 'u' ? OwnMemory().get<uint32_t>(value) : OwnMemory().get<uint64_t>(value);
  }
  if (api::is_built_in(output.kind, value) || (output.role == Role::Get && is_known(call, output.kind, value))) return;
  call.capture();
  NewObject created{.kind = output.kind, .value = value, .owner = owner_of(call, output.kind)};
  created.context = context_of(call, output, created.owner);
  created.moment = call.moment();
  created.flags = flags_of(call, output);
  created.name = name_given(call);
  if (api::is_memory(output.kind)) created.size = size_of(call, value);
  if (output.kind == api::Kind::Context || output.kind == api::Kind::GreenContext) {
    const journal::Place source = call.journal.objects[call.first].created.place;
    const int stream_device = call.stream != 0 ? call.journal.objects[call.stream].created.place.get().device : -1;
    const int device = created.owner.index != 0 ? source.device : std::max(device_argument(call), stream_device);
    created.moment = on_device(created.moment, device);
    describe_device(call.journal, device);
  }
  const ScopedLock lock;
  // Another thread may have been given the same answer meanwhile.
  if (output.role == Role::Get && is_known(call, output.kind, value)) return;
  if (output.role != Role::Acquire || !add_sharer(call, output.kind, value, lock))
    begin_life(call.journal, created, lock);
}

// The runtime can start a context through interfaces of its own.
[[gnu::noinline, gnu::cold]] uint32_t adopt_context(journal::Journal& journal, const journal::Moment& moment,
                                                    uint64_t value) {
  const int device = driver_current_device(journal);
  if (device < 0) return journal::find_object(journal, api::Kind::Context, value);
  describe_device(journal, device);
  const ScopedLock lock;
  const uint32_t known = journal::find_object(journal, api::Kind::Context, value);
  const journal::Object& object = journal.objects[known];
  if (known != 0 && journal::is_alive(journal, object)) return known;
  const auto flags = static_cast<uint8_t>(journal::Object::kFound | (object.flags & journal::Object::kPrimary));
  return begin_life(journal,
                    {.kind = api::Kind::Context, .value = value, .moment = on_device(moment, device), .flags = flags},
                    lock)
      .index;
}

// One call may unmap several mappings that lie side by side.
void end_mappings(const Call& call, const ScopedLock& lock) {
  const uint64_t start = call.words[0];
  for (uint64_t offset = 0; offset < call.words[1];) {
    const uint32_t index = journal::find_object(call.journal, api::Kind::Mapped, start + offset);
    const journal::Object& mapping = call.journal.objects[index];
    // Another thread may have mapped the address again since the call began.
    if (index == 0 || mapping.kind != api::Kind::Mapped || mapping.size == 0 || mapping.created.time > call.time)
      return;
    end_life(call.journal, life_of(call.journal, index), call.moment(), lock);
    offset += mapping.size;
  }
}

}  // namespace

Reference refresh_context(Call& call) {
  const uint64_t value = driver_current_context();
  uint32_t index = call.log.context.get().index;
  if (journal::object_at(call.journal, index).value != value) {
    index = value != 0 ? journal::find_object(call.journal, api::Kind::Context, value) : 0;
  }
  if (value != 0 && (index == 0 || !journal::is_alive(call.journal, journal::object_at(call.journal, index)))) {
    index = adopt_context(call.journal, call.moment(), value);
  }
  const Reference context = life_of(call.journal, index);
  call.log.context = context;
  const int device = index != 0 ? object_of(call.journal, context).created.place.get().device : -1;
  call.set_place(on_device(call.moment(), device).place);
  set_device(call.log, static_cast<int8_t>(device));
  return context;
}

void note_creations(Call& call) {
  for (const api::Parameter& parameter : call.function.parameters) {
    if (parameter.role >= Role::Create && parameter.role <= Role::Adopt) note_creation(call, parameter);
  }
}

void note_new_event(Call& call) {
  static constexpr api::Parameter kOutput{.role = Role::Create, .kind = api::Kind::Event};
  const Reference context = context_of(call, kOutput, {});
  const NewObject created{kOutput.kind, OwnMemory().get<uint64_t>(call.words[0]), call.moment(), context};
  const ScopedLock lock;
  const Reference life = begin_life(call.journal, created, lock);
  if (!journal::has_ended(call.journal, context)) [[likely]] {
    remember_handle(call.log, created.kind, created.value, life, call.journal.ended_owners);
  }
}

bool only_drops_reference(const Call& call) {
  const journal::Object& object = object_of(call.journal, call.victim);
  return object.sharers != 0 && (object.kind != api::Kind::Context || call.function.name == "cuCtxDetach");
}

void note_destruction(const Call& call) {
  const ScopedLock lock;
  if (call.victim.index == 0 || journal::has_ended(call.journal, call.victim)) return;
  if (object_of(call.journal, call.victim).kind == api::Kind::Mapped) return end_mappings(call, lock);
  if (!only_drops_reference(call)) return end_life(call.journal, call.victim, call.moment(), lock);
  journal::Object& object = object_of(call.journal, call.victim);
  object.sharers = object.sharers - 1;
  object.destroyer = 0;
}

void note_failed_destruction(const Call& call) {
  object_of(call.journal, call.victim).destroyer.replace_if(call.place().thread, 0);
}

void note_sharing(const Call& call) {
  const uint32_t index = call.first != 0 ? call.first : call.stream;
  if (index != 0) call.journal.objects[index].flags.set_bits(journal::Object::kExported);
}

void note_unfollowed(const Call& call) {
  // Not the call's start: another thread may have freed an address for it to hand out since then.
  const uint64_t now = exact_time(call.journal);
  for (uint64_t kinds = call.function.unfollowed; kinds != 0; kinds &= kinds - 1) {
    auto& time = call.journal.unfollowed[static_cast<size_t>(api::family_of(api::Kind(std::countr_zero(kinds))))];
    for (uint64_t seen = time; seen < now; seen = time) time.replace_if(seen, now);
  }
}

Reference primary_context(const Call& call) {
  const journal::Device* device = device_named_by(call);
  return device != nullptr ? life_of(call.journal, device->primary.get().index) : Reference{};
}

void note_primary_change(Call& call) {
  journal::Device* device = device_named_by(call);
  if (device == nullptr) return;
  if (call.function.operation == api::Operation::Retain) {
    const uint32_t index =
        journal::find_object(call.journal, api::Kind::Context, OwnMemory().get<uint64_t>(call.words[0]));
    if (index != 0) call.journal.objects[index].flags.set_bits(journal::Object::kPrimary);
    device->primary = life_of(call.journal, index);
    const ScopedLock lock;
    retain_count.add(1);
  } else if (call.function.operation == api::Operation::Reset) {
    note_destruction(call);
  } else if (const uint32_t retains = retain_count; !is_primary_context_active(device_argument(call))) {
    // Another thread may have started it again since the question.
    const ScopedLock lock;
    if (retain_count == retains) end_life(call.journal, call.victim, call.moment(), lock);
  }
}

}  // namespace culprit::layer
