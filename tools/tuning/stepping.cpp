#include "tools/tuning/stepping.h"

#include "tools/tuning/timeline.h"

namespace actuon::tuning {

Status start_stepping(const actuon_model* model) {
  return Rig::with(model, [](Rig& rig) { return rig.wait_for_policy(); });
}

Status run_step(const actuon_model* model, std::size_t step) {
  return Rig::with(model, [&](Rig& rig) {
    const Turn turn{step, &rig.choices()[step]};
    Timeline timeline(rig);
    ACTUON_TRY(timeline.build({&turn, 1}));
    return timeline.run().status();
  });
}

Status download(const actuon_model* model, BufferId buffer, std::size_t first,
                std::span<std::byte> bytes) {
  return Rig::with(model, [&](Rig& rig) {
    const CUdeviceptr address = rig.memory().address_of(buffer) + first;
    ACTUON_TRY(rig.driver().copy_to_host(bytes.data(), address, bytes.size(), rig.stream()));
    return rig.wait();
  });
}

Status upload(const actuon_model* model, BufferId buffer, std::size_t first,
              std::span<const std::byte> bytes) {
  return Rig::with(model, [&](Rig& rig) {
    const CUdeviceptr address = rig.memory().address_of(buffer) + first;
    ACTUON_TRY(rig.driver().copy_to_device(address, bytes.data(), bytes.size(), rig.stream()));
    return rig.wait();
  });
}

}  // namespace actuon::tuning
