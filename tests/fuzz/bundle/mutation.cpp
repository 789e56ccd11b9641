#include "tests/fuzz/bundle/mutation.h"

#include "core/program/schema.h"
#include "tests/fuzz/bundle/random_step.h"

namespace actuon::fuzz {
namespace {

constexpr int kTriggerCount = static_cast<int>(Trigger::Prompt) + 1;

/// Changes every size of the step that equals one of them, since those mostly have to agree.
void resize(DraftStep& step, std::int64_t before, Dice& dice) {
  const std::int64_t after = dice.one_in(2) ? random_size(dice) : before + dice.among({-1, 1});
  const bool all = !dice.one_in(4);
  for (View& view : step.inputs) {
    const Dims shape = view.shape;
    for (int axis = 0; axis < shape.rank; ++axis) {
      view.shape[axis] = shape[axis] == before && (all || dice.one_in(2)) ? after : shape[axis];
    }
    if (view.shape != shape && check_shape(view.shape).ok()) {
      view.strides = dense_strides(view.shape);
    }
  }
}

void edit_step(DraftStep& step, const Draft& draft, Dice& dice) {
  View& view = step.inputs.empty() || dice.one_in(4) ? step.output : dice.element_of(step.inputs);
  const int axis = dice.below(std::max(view.shape.rank, 1));
  switch (dice.below(6)) {
    case 0:
      view.buffer = dice.below(draft.buffers.size());
      break;
    case 1:
      view.offset = random_size(dice) - 1;
      break;
    case 2:
      view.strides[axis] = dice.one_in(3) ? 0 : random_size(dice);
      break;
    default:
      resize(step, view.shape[axis], dice);
  }
}

void edit(Draft& draft, Dice& dice) {
  if (draft.methods.empty() || dice.one_in(50)) {
    draft.methods.emplace_back();
  }
  std::vector<DraftStep>& steps = dice.element_of(draft.methods);
  const std::int64_t choice = steps.empty() || draft.buffers.empty() ? 0 : dice.below(16);
  if (choice < 4) {
    // A program that only grew would spend its time on steps that are already covered.
    if (steps.size() > 1 && choice > 0) {
      steps.pop_back();
    }
    const int kind = dice.below(kOperatorCount);
    steps.push_back(random_step(kind, draft, dice));
  } else if (choice == 4) {
    const DraftStep step = dice.element_of(steps);
    dice.element_of(draft.methods).push_back(step);
  } else if (choice == 5) {
    Buffer& buffer = dice.element_of(draft.buffers);
    buffer.kind = dice.one_in(2) ? dice.enumerator<BufferKind>(kBufferKindCount) : buffer.kind;
    buffer.type = dice.one_in(2) ? dice.enumerator<DType>(kDTypeCount) : buffer.type;
  } else if (choice == 6) {
    const ScheduleEntry entry{dice.enumerator<Trigger>(kTriggerCount),
                              static_cast<MethodId>(dice.below(draft.methods.size()))};
    draft.entries.insert(draft.entries.begin() + dice.below(draft.entries.size() + 1), entry);
  } else {
    edit_step(dice.one_in(4) ? dice.element_of(steps) : steps.back(), draft, dice);
  }
}

/// It does nothing to a program that cannot be decoded.
template <typename Change>
void change_program(Sections& sections, Change change) {
  static Bytes memory(1 << 20);
  Arena arena(memory);
  const Bytes& stored = section_of(sections, SectionKind::Program).bytes;
  const Result<std::span<std::byte>> aligned = arena.allocate_bytes(stored.size());
  if (!aligned.ok()) {
    return;
  }
  std::ranges::copy(stored, aligned.value().begin());
  if (const Result<DecodedProgram> program = decode_program(aligned.value(), arena); program.ok()) {
    Draft draft(program.value());
    change(draft);
    draft.store(sections);
  }
}

}  // namespace

void mutate_bundle(Bytes& input, std::uint64_t seed, const MutateBytes& mutate_bytes) {
  Dice dice(seed);
  Sections sections = unpack(input);
  // Most of a FlatBuffer is offsets, which an insertion would spoil.
  const auto mutate_in_place = [&](Bytes& bytes) {
    Bytes mutated = bytes;
    mutate_bytes(mutated, bytes.size());
    if (mutated.size() == bytes.size() || dice.one_in(8)) {
      bytes = mutated;
    }
  };
  const std::int64_t choice = sections.empty() ? 0 : dice.below(40);
  if (choice == 0) {
    mutate_bytes(input, input.size() + kPageBytes);
    return;
  }
  if (choice == 1) {
    Bytes& damage = section_of(sections, kHeaderDamage).bytes;
    damage.resize(offsetof(Header, sections) + sections.size() * sizeof(SectionEntry));
    mutate_in_place(damage);
  } else if (choice < 14) {
    mutate_in_place(dice.element_of(sections).bytes);
  } else if (choice < 20) {
    mutate_in_place(section_of(sections, SectionKind::Program).bytes);
    change_program(sections, [](Draft& draft) { draft.mend(); });
  } else {
    change_program(sections, [&](Draft& draft) {
      edit(draft, dice);
      if (!dice.one_in(8)) {
        draft.mend();
      }
    });
  }
  input = pack(sections);
}

}  // namespace actuon::fuzz
