#include "layer/marker_page.h"

#include "api/errors.h"
#include "layer/driver.h"
#include "layer/event_writer.h"
#include "layer/keep_errno.h"

namespace culprit::layer {
namespace {

using journal::MarkerPages;

constinit std::array<MarkerPage, MarkerPages::kPages> marker_pages{};

template <typename... Words>
bool call_driver(uint64_t function, Words... words) {
  const KeepErrno keep;
  ++this_thread.driver_depth;
  const bool worked = function != 0 && reinterpret_cast<int (*)(Words...)>(function)(words...) == api::kSuccess;
  --this_thread.driver_depth;
  return worked;
}

}  // namespace

// The memory is registered with the context that writes to it, so it lasts as long as any marker does.
void MarkerPage::set_up(const Call& call) {
  constexpr int kHostRegisterSupported = 99;
  constexpr unsigned kDeviceMap = 2;
  constexpr int kRelaxedCapture = 2;
  const auto function = [&](std::string_view name) { return real_function(call.hook.copy, name); };
  write_value_ = function("cuStreamWriteValue32_v2");
  set_memory_ = function("cuMemsetD32Async");
  is_capturing_ = function("cuStreamIsCapturing");
  int supported = 0;
  if (write_value_ == 0 || is_capturing_ == 0 ||
      !call_driver(function("cuDeviceGetAttribute"), &supported, kHostRegisterSupported, int{call.place().device}) ||
      supported == 0) {
    return;
  }
  void* host = &call.journal.markers.cells[first_cell_];
  uint64_t address = 0;
  // Otherwise this would break a capture that another thread has just begun.
  int mode = kRelaxedCapture;
  const uint64_t exchange_mode = function("cuThreadExchangeStreamCaptureMode");
  if (!call_driver(exchange_mode, &mode)) return;
  if (call_driver(function("cuMemHostRegister_v2"), host, size_t{4} * MarkerPages::kCellsPerPage, kDeviceMap))
    call_driver(function("cuMemHostGetDevicePointer_v2"), &address, host, 0U);
  call_driver(exchange_mode, &mode);
  device_address_.publish(address);
}

std::optional<journal::MarkerData> MarkerPage::mark(const Call& call) {
  constexpr int kActive = 1;
  const uint64_t stream = stream_of(call);
  int capture = 0;
  if (stream == journal::kLegacyStream ? call.journal.captures != 0 : !call_driver(is_capturing_, stream, &capture))
    return std::nullopt;
  if (capture != 0 && (capture != kActive || call.journal.locate_faults == 0)) return std::nullopt;
  const uint32_t number = count_.add(1) + 1;
  const uint64_t branch =
      journal::mix(stream + call.place().thread * uint64_t{stream == journal::kPerThreadStream}) >> 58;
  const uint32_t cell = capture == 0 ? cell_of(number)
                                     : first_cell_ + MarkerPages::kStreamCells +
                                           static_cast<uint32_t>((call.journal.captures_begun * uint64_t{67} + branch) %
                                                                 MarkerPages::kStreamCells);
  const uint64_t address = device_address_ + uint64_t{4} * (cell - first_cell_);
  // More kinds of graph may hold a memset, but a memset may need a free multiprocessor.
  const bool is_queued = capture == 0 ? call_driver(write_value_, stream, address, number, 0U)
                                      : call_driver(set_memory_, address, number, size_t{1}, stream);
  if (!is_queued) device_address_ = 0;
  return is_queued ? std::optional(journal::MarkerData{cell, number}) : std::nullopt;
}

MarkerPage* marker_page_for(const Call& call) {
  const journal::Reference context = call.log.context;
  const journal::Journal& journal = call.journal;
  if (context.index == 0 || context.index != context_of_stream(call) || journal::has_ended(journal, context) ||
      journal.faulted != 0) {
    return nullptr;
  }
  const auto is_its_page = [&](const MarkerPage& page) {
    return std::bit_cast<uint64_t>(page.context_.get()) == std::bit_cast<uint64_t>(context);
  };
  auto* page = std::ranges::find_if(marker_pages, is_its_page);
  if (page == marker_pages.end()) {
    if (driver_current_context() != journal::object_at(journal, context.index).value) return nullptr;
    {
      const ScopedLock lock;
      page = std::ranges::find_if(marker_pages, [&](const MarkerPage& other) {
        return other.context_.get().index == 0 || other.has_ended(journal);
      });
      if (page == marker_pages.end() || std::ranges::any_of(marker_pages, is_its_page)) return nullptr;
      page->device_address_ = 0;
      page->first_number_ = page->count_ + 1;
      page->first_cell_ = static_cast<uint32_t>(page - marker_pages.begin()) * MarkerPages::kCellsPerPage;
      page->context_.publish(context);
    }
    page->set_up(call);
  }
  return page->device_address_.acquire() != 0 ? page : nullptr;
}

}  // namespace culprit::layer
