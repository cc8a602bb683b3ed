#include "layer/queries.h"

#include <algorithm>

#include "api/errors.h"
#include "layer/dispatch.h"
#include "layer/session.h"

namespace culprit::layer {
namespace {

constexpr size_t kMostQueries = 16;

alignas(64) constinit std::array<uint64_t, kMostQueries> real_queries{};
constinit std::array<const Hook*, kMostQueries> query_hooks{};

[[gnu::noinline, gnu::cold]] uint64_t ask_on_general_path(uint64_t first, uint64_t second, uint64_t third, size_t query,
                                                          Frame caller) {
  return dispatch(*query_hooks[query], caller, {{first, second, third}});
}

// No query has more than three arguments.
template <size_t kQuery>
[[gnu::hot, gnu::aligned(64)]] uint64_t ask_query(uint64_t first, uint64_t second, uint64_t third) {
  if (queries_pass != 0) [[likely]] {
    const uint64_t answer = reinterpret_cast<decltype(&ask_query<0>)>(real_queries[kQuery])(first, second, third);
    // Otherwise it was made in a host callback, and no harm comes of asking again.
    if (static_cast<int32_t>(answer) != api::kNotPermitted) [[likely]] {
      return answer;
    }
  }
  return ask_on_general_path(first, second, third, kQuery, calling_frame());
}

constexpr auto kQueryStandIns = []<size_t... kQuery>(std::index_sequence<kQuery...>) {
  return std::array{&ask_query<kQuery>...};
}(std::make_index_sequence<kMostQueries>());

}  // namespace

void hook_query(const Hook& hook) {
  auto* const place =
      std::ranges::find_if(query_hooks, [&](const Hook* other) { return other == nullptr || other == &hook; });
  if (place == query_hooks.end()) return;
  *place = &hook;
  real_queries[place - query_hooks.begin()] = hook.real;
}

uint64_t query_stand_in(const Hook& hook) {
  const size_t query = std::ranges::find(query_hooks, &hook) - query_hooks.begin();
  return query < kMostQueries ? reinterpret_cast<uint64_t>(kQueryStandIns[query]) : 0;
}

const Hook* query_at(uint64_t address) {
  for (size_t query = 0; query < kMostQueries; ++query) {
    if (reinterpret_cast<uint64_t>(kQueryStandIns[query]) == address) return query_hooks[query];
  }
  return nullptr;
}

}  // namespace culprit::layer
