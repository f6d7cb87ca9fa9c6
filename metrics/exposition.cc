#include "metrics/exposition.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <deque>
#include <limits>
#include <numeric>

namespace penstock::metrics {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Label values, each in the order of its enum.
constexpr std::array<const char*, memory::kTierCount> kTiers = {"dram", "hbm"};
constexpr std::array<const char*, memory::kImpactCount> kImpacts = {"urgent", "high", "low"};
constexpr std::array<const char*, static_cast<size_t>(Transport::kIntake)> kFedTransports = {
    "zmq", "zmq_pull", "rdma", "http", "job"};
constexpr std::array<const char*, kDisconnectCount> kDisconnects = {"closed", "silent", "failed"};
constexpr std::array kJobStates = {"running", "finished", "stopped", "failed"};

double Seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

// A family is declared before its samples, so it is listed even when it has none.
class Families {
 public:
  MetricFamily& Declare(MetricType type, const char* name, const char* help) {
    return families_.emplace_back(MetricFamily{.name = name, .help = help, .type = type});
  }
  MetricFamily& Gauge(const char* name, const char* help) { return Declare(MetricType::Gauge, name, help); }
  MetricFamily& Counter(const char* name, const char* help) {
    return Declare(MetricType::Counter, name, help);
  }

  std::string Text() const {
    return prometheus::TextSerializer().Serialize({families_.begin(), families_.end()});
  }

 private:
  std::deque<MetricFamily> families_;
};

template <typename Number>
void Add(MetricFamily& family, Number value, const Labels& labels = {}) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.label = labels;
  (family.type == MetricType::Counter ? sample.counter.value : sample.gauge.value) =
      static_cast<double>(value);
}

void AddMemory(const Snapshot& snapshot, Families& out) {
  const memory::PoolStats& memory = snapshot.memory;
  const Labels backend = {{"backend", std::string(NameOf(memory.hbm_backend))}};
  Add(out.Gauge("penstock_hbm_capacity_bytes", "Size of the high-bandwidth memory pool."),
      memory.hbm_capacity_bytes, backend);
  Add(out.Gauge("penstock_hbm_used_bytes", "High-bandwidth memory that is allocated."), memory.hbm_used_bytes,
      backend);
  Add(out.Gauge("penstock_dram_used_bytes", "DRAM that holds bundles, state and results."),
      memory.dram_used_bytes);
  Add(out.Gauge("penstock_memory_limit_bytes", "The most that bundles and state may take, in both tiers."),
      memory.limit_bytes);
  Add(out.Gauge("penstock_memory_mapped_bytes", "Pages that the pools of both tiers hold, used or not."),
      memory.mapped_bytes);
}

void AddBalance(const Snapshot& snapshot, Families& out) {
  const memory::PoolStats& memory = snapshot.memory;
  const memory::GovernorStats& governor = snapshot.governor;
  auto& limit = out.Gauge("penstock_dram_bandwidth_limit_bytes_per_second",
                          "DRAM bandwidth that the knob stays under, as set or as measured at start.");
  if (governor.dram_limit_bytes_per_second) Add(limit, *governor.dram_limit_bytes_per_second);
  const auto add_traffic = [&](MetricFamily& family, memory::Tier tier) {
    const auto index = static_cast<size_t>(tier);
    Add(family, governor.bytes_per_second[index], {{"source", std::string(NameOf(governor.sources[index]))}});
  };
  add_traffic(
      out.Gauge("penstock_dram_bandwidth_bytes_per_second", "DRAM traffic over the last second or so."),
      memory::Tier::kDram);
  add_traffic(out.Gauge("penstock_hbm_bandwidth_bytes_per_second",
                        "High-bandwidth memory traffic over the last second or so."),
              memory::Tier::kHbm);

  Add(out.Gauge("penstock_dram_workers", "Workers that may run tasks that are not urgent."),
      governor.dram_workers);
  Add(out.Counter("penstock_ingress_paused_seconds_total",
                  "Time that all input was paused because HBM and DRAM bandwidth were both exhausted."),
      Seconds(governor.ingress_paused.count()));
  Add(out.Counter("penstock_hbm_spills_total",
                  "Key pointer arrays that were meant for HBM and found it full."),
      memory.hbm_spills);
  auto& knob = out.Gauge("penstock_knob", "Chance that a key pointer array of this impact tries HBM.");
  Add(knob, memory.knob.high, {{"impact", "high"}});
  Add(knob, memory.knob.low, {{"impact", "low"}});
  auto& allocations = out.Counter("penstock_kpa_allocations_total", "Key pointer arrays allocated.");
  for (size_t tier = 0; tier < kTiers.size(); ++tier) {
    for (size_t impact = 0; impact < kImpacts.size(); ++impact) {
      Add(allocations, memory.kpa_allocations[tier][impact],
          {{"tier", kTiers[tier]}, {"impact", kImpacts[impact]}});
    }
  }
}

void AddPlacement(const PlacementStats& placement, Families& out) {
  Add(out.Gauge("penstock_numa_nodes", "NUMA nodes that have workers."), placement.nodes);
  Add(out.Gauge("penstock_remote_read_ratio",
                "Share of the bytes of input and state that workers lately read from another NUMA node."),
      placement.remote_ratio, {{"source", "estimated"}});
  auto& bytes = out.Counter("penstock_numa_read_bytes_total",
                            "Input and state that workers read, if there are several nodes.");
  Add(bytes, placement.local_bytes, {{"from", "local"}, {"source", "estimated"}});
  Add(bytes, placement.remote_bytes, {{"from", "remote"}, {"source", "estimated"}});
  Add(out.Counter("penstock_placement_changes_total", "Times that a job's stages were given other shares."),
      placement.changes);
  Add(out.Counter("penstock_placement_stolen_tasks_total",
                  "Tasks that were placed on one node and ran on another."),
      placement.stolen_tasks);
}

void AddRdma(const RdmaStats& rdma, Families& out) {
  Add(out.Gauge("penstock_rdma_connections", "Producers that are connected over RDMA."), rdma.connections);
  auto& slots = out.Gauge("penstock_rdma_slots", "Slots of the registered pool.");
  Add(slots, rdma.free_slots, {{"state", "free"}});
  Add(slots, rdma.granted_slots, {{"state", "granted"}});
  Add(slots, rdma.held_slots, {{"state", "held"}});
  auto& bytes = out.Counter("penstock_rdma_received_bytes_total", "Payload that producers wrote to slots.");
  Add(bytes, rdma.bytes_in_place, {{"read", "in_place"}});
  Add(bytes, rdma.bytes_copied, {{"read", "copied"}});
  auto& disconnects = out.Counter("penstock_rdma_disconnects_total", "RDMA connections that have ended.");
  for (size_t cause = 0; cause < kDisconnects.size(); ++cause)
    Add(disconnects, rdma.disconnects[cause], {{"cause", kDisconnects[cause]}});
}

void AddTables(const Snapshot& snapshot, Families& out) {
  Add(out.Counter("penstock_refused_messages_total", "ZeroMQ and RDMA messages that reached no table."),
      snapshot.refused_messages);
  Add(out.Gauge("penstock_disk_stalled", "1 while a log, a checkpoint or a sink waits for the disk."),
      snapshot.disk_stalled ? 1 : 0);
  auto& log = out.Gauge("penstock_log_bytes", "The size of the table's log, if it has one.");
  auto& ingress = out.Counter("penstock_ingress_rows_total", "Rows that were not rejected on arrival.");
  auto& rejected = out.Counter("penstock_rejected_rows_total", "Rows that were rejected as bad.");
  auto& unread = out.Counter("penstock_unread_rows_total", "Good rows that no job was reading.");
  auto& backpressure = out.Counter("penstock_backpressure_seconds_total",
                                   "Time that the table's producers were paused, summed over them.");
  auto& watermark =
      out.Gauge("penstock_watermark_timestamp_seconds", "The table's watermark, once it has one.");
  auto& up = out.Gauge("penstock_connector_up", "0 while a job cannot reach the table's broker or peer.");
  auto& retries = out.Counter("penstock_connector_retries_total", "Tries at reaching it that have failed.");
  for (const TableSnapshot& table : snapshot.tables) {
    if (table.connector.empty()) {
      for (size_t i = 0; i < kFedTransports.size(); ++i)
        Add(ingress, table.ingress_rows[i], {{"table", table.name}, {"transport", kFedTransports[i]}});
    } else {
      Add(ingress, std::reduce(table.ingress_rows.begin(), table.ingress_rows.end()),
          {{"table", table.name}, {"transport", table.connector}});
    }
    const Labels labels = {{"table", table.name}};
    Add(rejected, table.rejected_rows, labels);
    if (table.log_bytes) Add(log, *table.log_bytes, labels);
    Add(unread, table.unread_rows, labels);
    if (table.is_reached) Add(up, *table.is_reached ? 1 : 0, labels);
    if (table.is_reached) Add(retries, table.retries, labels);
    Add(backpressure, Seconds(table.backpressure_nanoseconds), labels);
    if (table.watermark != kBeforeTime) {
      Add(watermark, static_cast<double>(table.watermark) / 1e3, labels);
    }
  }
}

void AddDelays(MetricFamily& family, const JobSnapshot& job, const Labels& labels) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.label = labels;
  auto& histogram = sample.histogram;
  histogram.sample_sum = Seconds(job.delay_sum_nanoseconds);
  const auto& bounds = DelayHistogram::kUpperBoundSeconds;
  for (size_t i = 0; i < job.delay_buckets.size(); ++i) {
    histogram.sample_count += job.delay_buckets[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
}

void AddJobs(const Snapshot& snapshot, Families& out) {
  Add(out.Counter("penstock_serial_seconds_total",
                  "Time spent putting the work of tables and jobs in order."),
      Seconds(snapshot.serial_nanoseconds));
  Add(out.Gauge("penstock_target_delay_seconds", "The output delay that the scheduler and the knob defend."),
      std::chrono::duration<double>(snapshot.target_delay).count());
  auto& watermarks = out.Gauge("penstock_job_watermark_timestamp_seconds",
                               "The watermark of the step that holds the job's next results.");
  auto& waited = out.Gauge("penstock_job_waiting_seconds",
                           "How long the job has held rows for a watermark that has not moved.");
  auto& skipped = out.Counter("penstock_skipped_rows_total", "Rows that the job could not compute.");
  auto& late = out.Counter("penstock_late_rows_total", "Rows that came after their window had closed.");
  auto& withheld =
      out.Counter("penstock_withheld_rows_total", "Rows of windows that had begun before the job did.");
  auto& output = out.Counter("penstock_output_rows_total", "Result rows that the job gave its sink.");
  auto& state_bytes = out.Gauge("penstock_state_bytes", "Memory that the job's state holds.");
  auto& delays = out.Declare(MetricType::Histogram, "penstock_output_delay_seconds",
                             "Time from the input that causes results to their output.");
  auto& states = out.Gauge("penstock_job_state", "1 for the state that the job is in, and 0 for the others.");
  auto& exchanged = out.Counter("penstock_exchange_bytes_total",
                                "Partial states and watermarks of a job that daemons share.");
  for (const JobSnapshot& job : snapshot.jobs) {
    const Labels labels = {{"query", job.name}};
    Add(skipped, job.skipped_rows, labels);
    Add(late, job.late_rows, labels);
    Add(withheld, job.withheld_rows, labels);
    Add(output, job.output_rows, labels);
    Add(state_bytes, job.state_bytes, labels);
    if (job.watermark != kBeforeTime) Add(watermarks, static_cast<double>(job.watermark) / 1e3, labels);
    Add(waited, std::chrono::duration<double>(job.waited).count(), labels);
    AddDelays(delays, job, labels);
    if (job.exchanged_bytes) {
      Add(exchanged, job.exchanged_bytes->front(), {{"query", job.name}, {"direction", "sent"}});
      Add(exchanged, job.exchanged_bytes->back(), {{"query", job.name}, {"direction", "received"}});
    }
    for (size_t state = 0; state < kJobStates.size(); ++state) {
      Add(states, state == static_cast<size_t>(job.state),
          {{"query", job.name}, {"state", kJobStates[state]}});
    }
  }
}

}  // namespace

TableSnapshot TableSnapshot::Of(std::string name, std::string connector, const TableCounters& counters) {
  TableSnapshot table{.name = std::move(name),
                      .connector = std::move(connector),
                      .rejected_rows = counters.rejected.count(),
                      .unread_rows = counters.unread_rows.value(),
                      .backpressure_nanoseconds = counters.backpressure_nanoseconds.value(),
                      .watermark = counters.watermark.load(std::memory_order_relaxed)};
  for (size_t i = 0; i < kTransportCount; ++i) table.ingress_rows[i] = counters.ingress_rows[i].value();
  return table;
}

JobSnapshot JobSnapshot::Of(std::string name, engine::JobState state, const JobCounters& counters,
                            size_t state_bytes) {
  JobSnapshot job{.name = std::move(name),
                  .state = state,
                  .skipped_rows = counters.skipped_rows.value(),
                  .late_rows = counters.late_rows.value(),
                  .withheld_rows = counters.withheld_rows.value(),
                  .output_rows = counters.output_rows.value(),
                  .state_bytes = state_bytes,
                  .delay_sum_nanoseconds = counters.output_delay.sum_nanoseconds.value()};
  for (size_t i = 0; i < job.delay_buckets.size(); ++i) {
    job.delay_buckets[i] = counters.output_delay.buckets[i].value();
  }
  return job;
}

std::string Exposition(const Snapshot& snapshot) {
  Families families;
  AddMemory(snapshot, families);
  AddBalance(snapshot, families);
  AddPlacement(snapshot.placement, families);
  AddRdma(snapshot.rdma, families);
  AddTables(snapshot, families);
  AddJobs(snapshot, families);
  return families.Text();
}

}  // namespace penstock::metrics
