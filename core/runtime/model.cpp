#include "core/runtime/model.h"

#include <unistd.h>

#include <algorithm>

namespace actuon {

Result<Model*> Model::prepare(const Bundle& bundle, const ControlSettings& control,
                              const Backend& backend, const BackendSettings& settings,
                              Arena block) {
  ACTUON_ASSIGN(Model* const model, block.create<Model>(bundle, control, backend));
  // The backend numbers its own threads from 1 to `threads - 1`.
  model->worker_hook_ = {settings.on_thread_start, settings.user,
                         static_cast<std::uint32_t>(settings.threads), settings.workers};
  ACTUON_ASSIGN(model->slots_, block.allocate<PolicySlot>(settings.policies));
  const Program& program = model->bundle_.program;
  ACTUON_ASSIGN(model->footprint_, backend.measure(program, settings, block));
  model->rest_ = block;

  const Footprint& footprint = model->footprint_;
  const std::size_t tail =
      std::max({bundle.scratch_bytes, backend.scratch_bytes(program) + footprint.load_scratch,
                model->slot_bytes() * settings.policies});
  model->needs_ = {.host = Arena::kAlignment + block.used() +
                           Arena::bytes_for(footprint.model_host) + Arena::bytes_for(tail),
                   .pinned = footprint.pinned,
                   .device = footprint.device};
  return model;
}

std::size_t Model::slot_bytes() const {
  return Policy::bytes_for(bundle_) + Arena::bytes_for<Controller>() +
         Controller::bytes_for(bundle_, control_) + Arena::bytes_for(footprint_.policy_host);
}

Status Model::load(Container& container, const BackendSettings& settings, const void* block) {
  block_ = static_cast<const std::byte*>(block);
  ACTUON_ASSIGN(Arena backend_memory, rest_.split(footprint_.model_host));
  const Arena scratch = rest_;
  for (PolicySlot& slot : slots_) {
    slot.model = this;
    ACTUON_ASSIGN(slot.memory, rest_.split(slot_bytes()));
  }

  BundleWeights weights(container, bundle_);
  ACTUON_ASSIGN(LoadedProgram* const loaded,
                backend_.load(bundle_.program, settings, weights, backend_memory, scratch));
  if (const Status status = weights.finish(); !status.ok()) {
    loaded->close();
    return status;
  }
  loaded_ = loaded;
  process_ = ::getpid();
  return ok();
}

void Model::close() {
  for (PolicySlot& slot : slots_) {
    close_policy(slot);
  }
  loaded_->close();
  loaded_ = nullptr;
}

Status Model::check_usable() const {
  if (loaded_ == nullptr) {
    return {Code::InvalidState, "the model is closed"};
  }
  if (process_ != ::getpid()) {
    return {Code::InvalidState,
            "this handle was opened by process %d and does not survive fork; open the bundle again",
            process_};
  }
  return ok();
}

Result<PolicySlot*> Model::open_policy() const {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    PolicySlot& slot = slots_[index];
    if (slot.taken.exchange(true)) {
      continue;
    }
    if (const Status status = start_policy(slot, static_cast<int>(index)); !status.ok()) {
      close_policy(slot);
      return status;
    }
    return &slot;
  }
  return Status(Code::OutOfMemory,
                "all %zu of the model's policies are open; close one, or raise options.policies",
                slots_.size());
}

Status Model::start_policy(PolicySlot& slot, int index) const {
  Arena arena = slot.memory;
  ACTUON_ASSIGN(slot.executor, loaded_->start(index, arena));
  ACTUON_ASSIGN(Policy* const policy, Policy::create(bundle_, *slot.executor, arena));
  ACTUON_ASSIGN(slot.controller, arena.create<Controller>(*policy, control_));
  return slot.controller->open(worker_hook_, arena);
}

void Model::close_policy(PolicySlot& slot) {
  if (slot.controller != nullptr) {
    slot.controller->close();
  }
  if (slot.executor != nullptr) {
    slot.executor->close();
  }
  slot.executor = nullptr;
  slot.controller = nullptr;
  slot.taken = false;
}

}  // namespace actuon
