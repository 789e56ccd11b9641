#pragma once

#include <string>

#include "tests/core/control/loop.h"
#include "tests/core/instructed_bundle.h"

namespace actuon::testing {

using Column = std::array<float, 4>;

struct InstructedLoop : Loop {
  explicit InstructedLoop(const Instructed& bundle = Instructed()) : Loop(bundle) {}

  actuon_status set_task(const char* task) {
    return actuon_set_task(firmware.policy, task, &firmware.error);
  }

  actuon_status predict(const actuon_guidance* guidance = nullptr) {
    return actuon_predict_chunk(firmware.policy, &firmware.observation, guidance, chunk.data(),
                                chunk.size(), &firmware.error);
  }

  Column column(std::size_t joint) const {
    return {chunk[joint], chunk[2 + joint], chunk[4 + joint], chunk[6 + joint]};
  }

  /// The letters that a new chunk has read.
  std::string prompt() {
    if (predict() != ACTUON_OK) {
      return firmware.error.message;
    }
    std::string letters;
    for (const float token : column(0)) {
      letters.append(token != 0 ? 1 : 0, static_cast<char>('a' + token - 1));
    }
    return letters;
  }

  actuon_model_info info() const {
    actuon_model_info known = ACTUON_INIT(actuon_model_info);
    static_cast<void>(actuon_model_describe(firmware.model, &known, nullptr));
    return known;
  }

  std::array<float, 8> chunk{};
};

}  // namespace actuon::testing
