#include "server/daemon/snapshot.h"

namespace penstock::server {

metrics::Snapshot TakeSnapshot(Instance& instance, const ingress::Endpoints& endpoints) {
  metrics::Snapshot snapshot = {.memory = instance.engine().pool().Stats(),
                                .governor = instance.governor().Stats(),
                                .placement = instance.placer().Stats(),
                                .refused_messages = endpoints.refused_messages(),
                                .rdma = endpoints.rdma_stats(),
                                .serial_nanoseconds = instance.engine().serial_nanoseconds().value(),
                                .target_delay = instance.engine().target_delay(),
                                .disk_stalled = instance.disk().trouble().has_value()};
  for (const TablePtr& table : instance.catalog().Tables()) {
    snapshot.tables.push_back(metrics::TableSnapshot::Of(
        table->name(), table->connector->takes_producers() ? "" : table->connector->name(),
        *table->counters));
    if (const auto log = table->log()) snapshot.tables.back().log_bytes = log->bytes();
    if (const auto health = table->connector->health()) {
      snapshot.tables.back().is_reached = !health->trouble();
      snapshot.tables.back().retries = health->retries.value();
    }
  }
  for (const JobPtr& job : instance.Jobs()) {
    const std::shared_ptr<const JobStatus> status = job->Status();
    snapshot.jobs.push_back(
        metrics::JobSnapshot::Of(job->name(), status->state, status->counters, status->state_bytes));
    if (const auto traffic = job->exchanged())
      snapshot.jobs.back().exchanged_bytes = {traffic->sent_bytes, traffic->received_bytes};
    const std::optional<JobInspection> found = job->Inspect();
    if (found && found->job.wait && !found->job.wait->by_clock && !job->outline().batch) {
      snapshot.jobs.back().watermark = found->job.wait->watermark;
      snapshot.jobs.back().waited = Clock::System().Now() - found->job.wait->moved_at;
    }
  }
  return snapshot;
}

}  // namespace penstock::server
