#pragma once

#include <cstddef>

#include "core/memory/arena.h"
#include "platform/pages.h"

namespace actuon {

/// Runs `work`, a `Status(Arena)`, in ever more of `pages` until it stops running out of memory.
/// How much reading a bundle takes is known only once it has been read.
template <typename Work>
Status with_enough_pages(Pages& pages, Work work) {
  constexpr std::size_t kMostBytes = std::size_t{16} << 30;
  for (std::size_t bytes = std::size_t{1} << 20;; bytes *= 4) {
    ACTUON_TRY(pages.map(bytes));
    const Status status = work(Arena(pages.bytes()));
    if (status.code() != Code::OutOfMemory || bytes >= kMostBytes) {
      return status;
    }
  }
}

}  // namespace actuon
