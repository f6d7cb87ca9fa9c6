#include "engine/runtime/job.h"

#include <algorithm>

#include "engine/runtime/execution.h"

namespace penstock::engine {

Job::Job(Engine& engine, JobSpec spec) {
  const bool by_clock = std::ranges::count(spec.plan->pipelines, Pace::kClock, &Pipeline::pace) != 0;
  execution_ = std::make_shared<Execution>(engine, spec);
  inputs_ = std::move(spec.inputs);
  sink_ = std::move(spec.sink);
  execution_->Subscribe();
  try {
    for (const JobInput& input : inputs_) {
      if (input.source != nullptr) input.source->Start(std::static_pointer_cast<Feed>(input.feed));
    }
    if (!by_clock) return;
    ticker_ = std::jthread([this] {
      constexpr std::chrono::milliseconds kTick{50};
      while (!execution_->Wait(kTick)) execution_->Tick();
    });
  } catch (const std::exception&) {
    execution_->Fail(CurrentError());
  }
}

std::unique_ptr<FrozenJob> Job::Freeze() {
  std::optional<JobSnapshot> snapshot = execution_->Freeze().get();
  return snapshot ? std::make_unique<FrozenJob>(execution_, std::move(*snapshot)) : nullptr;
}

void Job::NoteCheckpoint(const JobSnapshot& snapshot) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].source != nullptr) inputs_[i].source->NoteCheckpoint(snapshot.inputs[i].source);
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): a job that cannot be thawed would never end.
FrozenJob::~FrozenJob() { execution_->Thaw(); }
void FrozenJob::SaveState(const StateVisitor& save) const { execution_->SaveState(save); }

// NOLINTNEXTLINE(bugprone-exception-escape): a job that cannot be stopped must not be left running.
Job::~Job() {
  Stop(StopMode::kCancel);
  Wait();
}

void Job::Stop(StopMode mode) { execution_->Stop(mode); }
void Job::Wait() const { execution_->Wait(std::nullopt); }
bool Job::WaitFor(std::chrono::milliseconds timeout) const { return execution_->Wait(timeout); }
void Job::Fail(const Error& error) { execution_->Fail(error); }
uint64_t Job::turns_taken() const { return execution_->turns_taken(); }
JobReport Job::Report() const { return execution_->Report(); }
bool Job::IsSound() const { return execution_->IsSound(); }
JobState Job::state() const { return execution_->state(); }
std::optional<Error> Job::error() const { return execution_->error(); }
const JobCounters& Job::counters() const { return execution_->counters(); }
size_t Job::state_bytes() const { return execution_->state_bytes(); }

}  // namespace penstock::engine
