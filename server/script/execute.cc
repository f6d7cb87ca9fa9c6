#include "server/script/execute.h"

#include <algorithm>
#include <array>
#include <exception>
#include <typeinfo>
#include <utility>

#include "dsl/parser.h"
#include "dsl/secrets.h"
#include "engine/runtime/loss_stream.h"
#include "ingress/connectors/blackhole/blackhole.h"
#include "planner/planner.h"
#include "server/script/follower.h"
#include "server/script/result_queue.h"
#include "server/script/start_jobs.h"

namespace penstock::server {
namespace {

std::vector<dsl::Statement> Parse(std::string_view script) {
  try {
    return dsl::ParseScript(script);
  } catch (const dsl::SyntaxError& error) {
    // The message may quote any token, so the one that is given is that of the script without its secrets.
    if (const std::string starred = dsl::StarSecrets(script); starred != script) Parse(starred);
    throw Error(error.what(), error.hint(), planner::PositionOf(error.position()));
  }
}

Error WithoutSecrets(const Error& error, std::string_view script) {
  // A shorter one would be found by chance, in the words around it.
  constexpr size_t kLeastBytes = 4;
  std::array<std::string, 2> texts = {error.what(), error.hint()};
  for (const std::string_view secret : dsl::FindSecrets(script)) {
    const std::string quoted = Quoted(secret);
    for (const std::string_view shown : {std::string_view(quoted), secret}) {
      for (std::string& text : texts) {
        for (size_t at = 0; shown.size() >= kLeastBytes && (at = text.find(shown, at)) != std::string::npos;
             at += dsl::kMask.size())
          text.replace(at, shown.size(), dsl::kMask);
      }
    }
  }
  return Error(texts[0], texts[1], error.position());
}

bool MayPrint(const Table& target) {
  const std::string connector = target.connector->name();
  return connector == "print" || (connector == "filesystem" && !target.connector->path());
}

// With no daemon, a script that reads a sys table means the rows of its earlier statements too.
void KeepLossesForLaterReaders(const std::vector<Step>& steps) {
  bool follows_job = false;
  for (const Step& step : steps) {
    const auto* start = std::get_if<step::StartJobs>(&step.action);
    if (start == nullptr) continue;
    for (const PlannedJob& job : start->jobs) {
      for (const TablePtr& table : job.outline.inputs) {
        if (follows_job && table->losses != nullptr) table->losses->KeepAll();
      }
    }
    follows_job |=
        std::ranges::any_of(start->jobs, [](const PlannedJob& job) { return !job.outline.reads_losses(); });
  }
}

class Execution {
 public:
  Execution(std::string_view script, Instance& instance, SessionState& session, Listener& listener)
      : statements_(Parse(script)), instance_(instance), session_(session), listener_(listener) {}

  ScriptOutcome Run() {
    do {
      std::exception_ptr failure = TakeTurn();
      if (stopping_) failure = AwaitStop();
      Report();
      if (failure) std::rethrow_exception(failure);
      follower_.AwaitStatement(next_step_ < steps_.size());
    } while (next_step_ < steps_.size());
    follower_.AwaitRest();
    return {statements_.size(), std::move(job_names_)};
  }

 private:
  // Takes steps up to the next wait. The listener may block, so it hears of them afterwards. A
  // failed check is thrown, and a failed step is returned, to be thrown after the steps before it
  // have been reported.
  std::exception_ptr TakeTurn() {
    const Instance::Turn turn = instance_.TakeTurn();
    if (const std::optional<std::string> reason = instance_.close_reason()) throw Interrupted(*reason, true);
    if (last_turn_ == 0 || turn.number != last_turn_ + 1) {
      steps_ =
          CheckScript(statements_, last_turn_ == 0 ? 0 : steps_[next_step_].statement, instance_, session_);
      next_step_ = 0;
      if (!instance_.config().daemon) KeepLossesForLaterReaders(steps_);
    }
    if (std::exchange(last_turn_, turn.number) == 0) listener_.OnAccepted();

    while (next_step_ < steps_.size() && !follower_.has_awaited() && !stopping_) {
      Step& step = steps_[next_step_++];
      statement_ = step.statement;
      try {
        std::visit([this](auto& action) { Take(action); }, step.action);
      } catch (...) {
        return std::make_exception_ptr(CurrentErrorAt(statements_[statement_].position));
      }
      // Where a job may write to the listener's own output, reports must not fall behind.
      if (!instance_.config().daemon) break;
    }
    return nullptr;
  }

  void Report() {
    for (const std::variant<std::string, Listing>& report : std::exchange(reports_, {})) {
      if (const auto* listing = std::get_if<Listing>(&report)) {
        listing->SendTo(listener_);
      } else {
        listener_.OnNotice(std::get<std::string>(report));
      }
    }
  }

  void Notify(std::string notice) { reports_.emplace_back(std::move(notice)); }

  void Take(step::Notice& notice) { Notify(std::move(notice.text)); }
  void Take(Listing& listing) { reports_.emplace_back(std::move(listing)); }
  void Take(const step::ShowJobs&) { reports_.emplace_back(ListJobs(instance_.Jobs())); }
  void Take(const step::ResetOptions&) { session_.options.clear(); }

  void Take(const step::SetOption& set) {
    session_.options.erase(set.key);
    if (set.value) session_.options.emplace(set.key, *set.value);
  }

  void Take(const step::PutEntry& put) {
    Catalog& catalog = put.temporary ? session_.temporary : instance_.catalog();
    const DataFolder* store = put.temporary ? nullptr : instance_.config().store;
    if (store != nullptr && put.entry) store->Save(*put.entry.origin);
    const Catalog::Entry dropped = catalog.Find(put.name);
    if (store != nullptr && dropped) {
      store->Remove(*dropped.origin);
      if (const auto log = dropped.table ? dropped.table->log() : nullptr) log->Drop();
    }
    if (dropped.table && dropped.table->intake) dropped.table->intake->Close();
    catalog.Put(put.name, put.entry);
    // One with 'retention' is read from now on.
    if (const TablePtr& table = put.entry.table; table && table->intake && table->fed->feed->is_read()) {
      table->intake->Start();
      table->intake->AwaitTry();
    }
  }

  JobPtr ListedJob(const dsl::Name& name) const {
    JobPtr job = instance_.FindJob(name.text);
    if (!job) throw Error("job " + Quoted(name.text) + " has ended, and is no longer listed");
    return job;
  }

  void Take(const step::DescribeJob& describe) {
    reports_.emplace_back(ListJobDetails(*ListedJob(describe.job)));
  }
  void Take(const step::AnalyseJob& analyse) { reports_.emplace_back(ListAnalysis(*ListedJob(analyse.job))); }

  void Take(const step::StopJob& stop) {
    const JobPtr job = instance_.FindJob(stop.job.text);
    if (job && job->running() && stop.drain && !job->outline().group.empty()) {
      throw Error("job " + Quoted(stop.job.text) +
                      " is shared with other daemons, so its windows cannot be drained here",
                  "leave out WITH DRAIN: its open windows stay in Kafka, for whichever daemon runs it next");
    }
    if (job && job->dormant() && !job->running()) {
      job->keeping().keeper->GiveUp();
      return Notify("job " + Quoted(stop.job.text) + " is given up, with any other that wrote its table");
    }
    if (const std::optional<Error> error = job ? job->Status()->error : std::nullopt) {
      instance_.Dismiss(job);
      return Notify("job " + Quoted(stop.job.text) +
                    " is no longer listed. It had already ended, by failing: " + error->what());
    }
    if (!job || !job->running()) return Notify("job " + Quoted(stop.job.text) + " had already ended");
    stopping_ = {job, stop.drain ? engine::StopMode::kDrain : engine::StopMode::kDiscard};
  }

  // Outside the turn, since a slow sink can make it take long. Like a step, it returns its failure.
  std::exception_ptr AwaitStop() {
    const auto [job, mode] = *std::exchange(stopping_, std::nullopt);
    job->Stop(mode);
    instance_.Retire(job);
    for (const TablePtr& table : job->outline().inputs) {
      if (table->intake != nullptr) table->intake->AwaitRest();
    }
    const std::string subject = "job " + Quoted(job->name());
    const std::shared_ptr<const JobStatus> status = job->Status();
    if (const std::optional<std::string> reason = instance_.close_reason())
      return std::make_exception_ptr(
          Interrupted(*reason + ", and " + subject + " may go on at the next start", true));
    if (status->error) {
      return std::make_exception_ptr(Error(subject + " failed as it stopped: " + status->error->what(), {},
                                           planner::PositionOf(statements_[statement_].position)));
    }
    Notify(subject + (status->cut_short
                          ? " was cancelled, since its sink took no more rows: some results are lost"
                          : " has stopped"));
    return nullptr;
  }

  void Take(step::StartJobs& start) {
    std::shared_ptr<ResultQueue> queue;
    const bool shares_input = instance_.config().daemon && start.jobs[0].outline.shares_input();
    for (const PlannedJob& job : start.jobs) {
      if (job.outline.target && MayPrint(*job.outline.target)) listener_.OnPrintingJob();
    }
    const auto make_result_sink = [&](const Schema& columns) -> std::unique_ptr<engine::Sink> {
      if (start.analyses) return std::make_unique<ingress::DiscardingSink>();
      if (std::unique_ptr<engine::Sink> sink = listener_.MakeSink(columns)) return sink;
      queue = std::make_shared<ResultQueue>(shares_input ? instance_.engine().in_flight_bytes() : 0);
      return queue->MakeSink(ingress::MakeResultFormat(columns, ingress::ResultStyle::kJson));
    };
    const std::vector<JobPtr> jobs = StartTogether(start.jobs, start.statement, instance_, make_result_sink);
    if (queue != nullptr && shares_input) jobs[0]->DropClientIf([queue] { return queue->IsNeglected(); });
    for (size_t i = 0; i < jobs.size(); ++i) {
      const PlannedJob& started = start.jobs[i];
      Follow({jobs[i], started.position, queue, ResultColumns(started.query.output), start.analyses},
             started.wait);
    }
  }

  void Follow(Follower::Followed followed, bool wait) {
    instance_.AddJob(followed.job);
    instance_.Log(Severity::kInfo, "job " + Quoted(followed.job->name()) + " started");
    if (const auto name = session_.options.find(kPipelineName); name != session_.options.end())
      session_.names_used.insert(name->second);

    const TablePtr target = followed.job->outline().target;
    if (target) job_names_.push_back(followed.job->name());
    if (target && instance_.config().daemon) Notify("job " + Quoted(followed.job->name()) + " has started");
    if (wait) {
      follower_.AddAwaited(std::move(followed));
    } else if (instance_.config().daemon) {
      for (std::string& notice : followed.job->Notices()) Notify(std::move(notice));
      if (const std::optional<std::string> outage = followed.job->outage())
        Notify(*outage + "; it is tried again");
    } else {
      follower_.AddBackground(std::move(followed));
    }
  }

  const std::vector<dsl::Statement> statements_;
  Instance& instance_;
  SessionState& session_;
  Listener& listener_;

  std::vector<Step> steps_;
  size_t next_step_ = 0;
  size_t statement_ = 0;  // Of the step being taken.
  uint64_t last_turn_ = 0;

  // Notices and results that wait for the turn's end.
  std::vector<std::variant<std::string, Listing>> reports_;
  std::optional<std::pair<JobPtr, engine::StopMode>> stopping_;
  std::vector<std::string> job_names_;
  Follower follower_{instance_, listener_};
};

}  // namespace

ScriptOutcome ExecuteScript(std::string_view script, Instance& instance, SessionState& session,
                            Listener& listener) {
  try {
    return Execution(script, instance, session, listener).Run();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;
    throw WithoutSecrets(error, script);
  }
}

}  // namespace penstock::server
