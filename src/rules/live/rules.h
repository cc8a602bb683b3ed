// One file per cause. A rule is a pure function, and judge.cpp lists the order in which rules are asked.
#pragma once

#include <optional>

#include "evidence/activity.h"
#include "findings/finding.h"

namespace culprit::live {

using Verdict = std::optional<Finding>;

// About one call.
Verdict stale_handle(const Activity& activity, const Call& call);
Verdict invalid_handle(const Activity& activity, const Call& call);
Verdict wrong_context(const Activity& activity, const Call& call);
Verdict data_race(const Activity& activity, const Call& call);
Verdict fork_after_init(const Activity& activity, const Call& call);
Verdict init_order(const Activity& activity, const Call& call);
Verdict exit_order(const Activity& activity, const Call& call);
Verdict bad_host_buffer(const Activity& activity, const Call& call);
Verdict bad_launch_args(const Activity& activity, const Call& call);
Verdict device_fault(const Activity& activity, const Call& call);

// About a thread of a process that did not crash.
Verdict worker_in_runtime(const Activity& activity, const Thread& thread);

// About the crash.
Verdict device_pointer_on_host(const Activity& activity, const Crash& crash);
Verdict managed_access(const Activity& activity, const Crash& crash);
Verdict bad_host_memory(const Activity& activity, const Crash& crash);
Verdict guarded_overflow(const Activity& activity, const Crash& crash);
Verdict heap_corruption(const Activity& activity, const Crash& crash);
Verdict unloaded_code(const Activity& activity, const Crash& crash);

// For a crash inside a CUDA call that no rule explains.
Finding unexplained_call(const Activity& activity, const Call& call);

}  // namespace culprit::live
