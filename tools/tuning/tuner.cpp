#include "tools/tuning/tuner.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "core/text/prompt.h"
#include "tools/tuning/race.h"
#include "tools/tuning/screening.h"

namespace actuon::tuning {
namespace {

/// Of the steps of one kind, this many are timed. An unrolled loop has hundreds.
constexpr std::size_t kMostPlaces = 8;
/// Beside the one to beat, and the fastest of our own kernels.
constexpr std::size_t kFinalists = 3;
/// A challenger must save both this share of a step's time, and this many microseconds.
constexpr double kLeastShare = 0.02;
constexpr double kLeastMicroseconds = 0.1;

std::vector<std::size_t> spread_over(const std::vector<std::size_t>& places) {
  std::vector<std::size_t> some(std::min(places.size(), kMostPlaces));
  for (std::size_t index = 0; index < some.size(); ++index) {
    some[index] = places[index * places.size() / some.size()];
  }
  return some;
}

class Tuner {
 public:
  Tuner(Rig& rig, const Progress& progress)
      : rig_(rig),
        progress_(progress),
        lineup_(chosen_lineup(rig, methods_from_reset(rig.bundle().schedule))) {
    const cuda::Steps& steps = rig.choices().steps();
    for (std::size_t step = 0; step < steps.size(); ++step) {
      ++contests_.try_emplace(steps.first_alike(step), rig, step).first->second.verdict.count;
    }
    for (std::size_t place = 0; place < lineup_.size(); ++place) {
      contest_at(place).places.push_back(place);
    }
  }

  Status run(std::size_t launches, std::string_view task, Tuning& tuning) {
    note_conditions(tuning);
    ACTUON_TRY(upload_observation());
    ACTUON_TRY(upload_prompt(task));
    ACTUON_TRY(screen_all());
    ACTUON_TRY(run_heats((launches + 2) / 3));
    ACTUON_TRY(run_finals(launches));
    for (const auto& [step, contest] : contests_) {
      tuning.verdicts.push_back(contest.verdict);
    }
    return ok();
  }

 private:
  Contest& contest_at(std::size_t place) {
    return contests_.at(rig_.choices().steps().first_alike(lineup_[place].step));
  }

  void note_conditions(Tuning& tuning) const {
    tuning.conditions = rig_.choices().conditions();
    tuning.conditions.content_id = rig_.bundle().content_id.data();
    for (const cuda::PlannedLibrary& library : cuda::kPlannedLibraries) {
      const Result<std::uint32_t> version = version_of(library, rig_.choices().providers());
      if (version.ok()) {
        tuning.conditions.*library.version = version.value();
      } else {
        tuning.absent_libraries.push_back({library.provider, version.status().message()});
      }
    }
  }

  /// That of the bundle's first test call. The other inputs are zeros, as at the start of an
  /// episode with seed 0: the key of the draws, the carried tensors, and guidance.
  Status upload_observation() {
    const Bundle& bundle = rig_.bundle();
    if (bundle.tests.cases.empty() || bundle.tests.cases.front().calls.empty()) {
      return {Code::CheckFailed, "the bundle holds no test cases, so a plan could not be checked"};
    }
    const std::span<const Buffer> buffers = bundle.program.buffers();
    for (BufferId id = 0; id < buffers.size(); ++id) {
      if (buffers[id].kind == BufferKind::Input) {
        ACTUON_TRY(rig_.driver().fill(rig_.memory().address_of(id), 0, buffers[id].bytes(),
                                      rig_.stream()));
      }
    }
    const TestCall& call = bundle.tests.cases.front().calls.front();
    for (std::size_t index = 0; index < call.inputs.size(); ++index) {
      const BufferId input = bundle.signature.inputs[index].buffer;
      const std::span<std::byte> pinned = rig_.memory().pinned(input);
      auto next = pinned.begin();
      for (std::uint32_t tick = 0; tick < bundle.signature.inputs[index].history; ++tick) {
        next = std::ranges::copy(bundle.tests.blobs[call.inputs[index]], next).out;
      }
      ACTUON_TRY(upload(input));
    }
    return rig_.wait();
  }

  /// It holds the state that has been uploaded, if it holds any.
  Status upload_prompt(std::string_view task) {
    const Bundle& bundle = rig_.bundle();
    if (bundle.prompt == nullptr) {
      return ok();
    }
    std::vector<float> state;
    if (const std::optional<std::size_t> index = bundle.prompt->state_input()) {
      const Input& input = bundle.signature.inputs[*index];
      state.resize(element_count(input.shape));
      std::memcpy(state.data(), rig_.memory().pinned(input.buffer).data(), input.tick_bytes());
    }
    std::vector<std::int32_t> tokens(bundle.prompt->length());
    std::vector<float> mask(tokens.size());
    std::vector<std::byte> scratch(bundle.prompt->scratch_bytes());
    ACTUON_TRY(bundle.prompt->build(task, state, tokens, mask, scratch));

    const PromptInputs& inputs = bundle.signature.prompt;
    std::ranges::copy(std::as_bytes(std::span(tokens)),
                      rig_.memory().pinned(inputs.tokens).begin());
    std::ranges::copy(std::as_bytes(std::span(mask)), rig_.memory().pinned(inputs.mask).begin());
    ACTUON_TRY(upload(inputs.tokens));
    ACTUON_TRY(upload(inputs.mask));
    return rig_.wait();
  }

  /// From the input's pinned memory.
  Status upload(BufferId input) {
    const std::span<std::byte> pinned = rig_.memory().pinned(input);
    return rig_.driver().copy_to_device(rig_.memory().address_of(input), pinned.data(),
                                        pinned.size(), rig_.stream());
  }

  /// Activations share bytes, so a step's inputs exist only while the lineup is paused at it.
  Status screen_all() {
    std::size_t reached = 0;
    std::size_t number = 0;
    for (std::size_t place = 0; place < lineup_.size(); ++place) {
      Contest& contest = contest_at(place);
      if (contest.places.front() != place) {
        continue;
      }
      ++number;
      const std::string name =
          "step " + std::to_string(contest.verdict.step) + " (" + contest.verdict.operation + ")";
      ACTUON_TRY(contest.gather().within("%s", name.c_str()));
      if (contest.runners.size() < 2) {
        continue;
      }
      progress_("checking " + std::to_string(contest.runners.size()) + " candidates for " + name +
                ", " + std::to_string(number) + " of " + std::to_string(contests_.size()));
      ACTUON_TRY(advance(std::exchange(reached, place), place));
      ACTUON_TRY(screen(rig_, lineup_[place].step, contest).within("%s", name.c_str()));
      seat(contest, contest.runners.front());
      if (contest.runners.size() > 1) {
        open_.push_back(&contest);
      }
    }
    return ok();
  }

  Status advance(std::size_t from, std::size_t to) {
    if (from == to) {
      return ok();
    }
    Timeline timeline(rig_);
    ACTUON_TRY(timeline.build(std::span(lineup_).subspan(from, to - from)));
    return timeline.run().status();
  }

  /// Makes `candidate` the one that computes the contest's steps.
  void seat(Contest& contest, const cuda::Candidate* candidate) {
    contest.verdict.winner = candidate->name;
    for (const std::size_t place : contest.places) {
      lineup_[place].candidate = candidate;
    }
  }

  Result<std::vector<Field>> race(const Race& rules) {
    std::vector<Field> fields;
    fields.reserve(open_.size());
    for (const Contest* contest : open_) {
      fields.push_back({spread_over(contest->places), contest->runners});
    }
    ACTUON_TRY(run_race(rig_, rules, lineup_, fields, progress_));
    return fields;
  }

  /// Times every runner between two events of its own, and keeps the finalists.
  Status run_heats(std::size_t launches) {
    ACTUON_ASSIGN(const std::vector<Field> fields, race({"heats", 0, launches}));
    for (std::size_t index = 0; index < fields.size(); ++index) {
      keep_finalists(*open_[index], fields[index]);
    }
    return ok();
  }

  void keep_finalists(Contest& contest, const Field& field) {
    std::multimap<double, const cuda::Candidate*> ranking;
    for (std::size_t runner = 0; runner < field.runners.size(); ++runner) {
      ranking.emplace(typical(field.samples[runner]), field.runners[runner]);
    }
    const bool rule_stands = contest.verdict.winner == contest.verdict.rule;
    const cuda::Candidate* holder = rule_stands ? field.runners.front() : ranking.begin()->second;
    seat(contest, holder);
    contest.runners = {holder};
    // Only our own kernels overlap their neighbours, and the heats' events hid that.
    bool has_own = false;
    for (const auto& [microseconds, runner] : ranking) {
      contest.verdict.timed.push_back({runner->name, microseconds});
      const bool own = !runner->provider->is_library();
      if (runner != holder && (contest.runners.size() <= kFinalists || (own && !has_own))) {
        contest.runners.push_back(runner);
      }
      has_own = has_own || own;
    }
  }

  /// Times the finalists together with the steps on either side, so that what a candidate gains or
  /// loses at its edges counts: an overlapped launch, a child graph, the cache that it leaves.
  Status run_finals(std::size_t launches) {
    ACTUON_ASSIGN(const std::vector<Field> fields, race({"finals", 1, launches}));
    for (std::size_t index = 0; index < fields.size(); ++index) {
      decide(open_[index]->verdict, fields[index]);
    }
    return ok();
  }

  static void decide(Verdict& verdict, const Field& field) {
    const bool rule_stands = verdict.winner == verdict.rule;
    const double margin =
        std::max(kLeastShare * verdict.timed.front().microseconds, kLeastMicroseconds);
    double best = 0;
    for (std::size_t runner = 1; runner < field.runners.size(); ++runner) {
      const double saving = clear_saving(field.samples.front(), field.samples[runner], margin);
      if (saving > best) {
        best = saving;
        verdict.winner = field.runners[runner]->name;
      }
    }
    verdict.saving_microseconds = rule_stands ? best : 0;
  }

  Rig& rig_;
  const Progress& progress_;
  Lineup lineup_;
  std::map<std::size_t, Contest> contests_;  ///< By the first step of each kind.
  std::vector<Contest*> open_;               ///< Those that have more than one sound runner.
};

}  // namespace

Result<Tuning> tune(const actuon_model* model, std::size_t launches, const Progress& progress,
                    std::string_view task) {
  Tuning tuning;
  ACTUON_TRY(
      Rig::with(model, [&](Rig& rig) { return Tuner(rig, progress).run(launches, task, tuning); }));
  return tuning;
}

}  // namespace actuon::tuning
