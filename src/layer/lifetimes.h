// What a successful call does to the objects: which begin, which end, and which context is current.
#pragma once

#include "layer/call.h"

namespace culprit::layer {

// Asks the driver for the thread's context, and notes it in the log and the call.
journal::Reference refresh_context(Call& call);

void note_creations(Call& call);
// note_creations, for cuEventCreate.
void note_new_event(Call& call);
void note_destruction(const Call& call);
void note_failed_destruction(const Call& call);

// Whether the call's victim lives on, because references to it are counted and this is not the last.
bool only_drops_reference(const Call& call);

// After a call of Operation::Share.
void note_sharing(const Call& call);

// After any call, failed or not, that may have handed out handles that are not followed.
void note_unfollowed(const Call& call);

// The primary context of the device that the call names; nothing if none was retained.
journal::Reference primary_context(const Call& call);

// After cuDevicePrimaryCtxRetain, Release or Reset.
void note_primary_change(Call& call);

}  // namespace culprit::layer
