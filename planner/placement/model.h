#pragma once

#include <cstddef>
#include <limits>
#include <vector>

// The rate model of BriskStream (section 3): what a graph of stages sustains, given where its shares are.
// Plain values and pure functions.
namespace penstock::planner::placement {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

struct Machine {
  struct Link {
    double seconds_per_byte = 0;  // That a reader waits, beyond what it would for its own node.
    double bytes_per_second = kUnlimited;

    bool operator==(const Link&) const = default;
  };
  struct Node {
    size_t workers = 0;
    double cpu_seconds_per_second = 0;  // As many, less what other graphs take.
    double bytes_per_second = kUnlimited;
    std::vector<Link> from;  // By node. Its own is free.
  };

  size_t workers() const;

  std::vector<Node> nodes;
};

// Each stage comes after its producers. Rows are spread evenly over a stage's shares, as keys spread them.
struct Graph {
  struct Input {
    size_t producer;
    double selectivity;  // Rows that this stage gets, for each that the producer does.
  };
  struct Stage {
    double seconds_per_row = 0;
    double row_bytes = 0;     // That it fetches from a producer.
    double memory_bytes = 0;  // For each row: its traffic on its own node.
    std::vector<Input> inputs;
    double source_rows_per_second = 0;   // From outside.
    std::vector<double> arriving_bytes;  // By node, for each of those: what lies there however it is placed.
  };

  // By stage, at the sources' rates.
  std::vector<double> RowsPerSecond() const;

  std::vector<Stage> stages;
  double offered = kUnlimited;  // The most input that there is, as a multiple of those rates.
};

// By stage and node: how many workers prefer it. A share can use one worker, and may leave some of it to
// others.
using Shares = std::vector<std::vector<size_t>>;

struct Score {
  // Back-pressure makes the tightest limit that of the whole graph. A multiple of the sources' rates.
  double throughput = 0;
  double fetch_seconds = kUnlimited;  // Spent on other nodes' bytes, each second at those rates.

  bool Beats(const Score& other) const;
};

// What some of a graph's shares ask of a machine. The others count as lying beside their producers, so
// its score bounds that of every way to place them. It borrows both.
class Load {
 public:
  // `replicas` is how many shares each stage has in all.
  Load(const Machine& machine, const Graph& graph, std::vector<size_t> replicas);
  Load(const Machine& machine, const Graph& graph, const Shares& shares);

  // A stage's producers must be placed whole before it, and until it is taken off.
  void Add(size_t stage, size_t node, size_t count);
  void Remove(size_t stage, size_t node, size_t count);

  Score score() const;
  const Shares& shares() const { return shares_; }
  const std::vector<size_t>& replicas() const { return replicas_; }
  // These are for each second at the sources' rates.
  double cpu_seconds(size_t node) const { return cpu_seconds_[node]; }
  double ExecuteSeconds(size_t stage) const { return rows_[stage] * graph_.stages[stage].seconds_per_row; }
  double SlowestShareSeconds(size_t stage) const;
  // What the machine has left while this runs.
  Machine Remainder() const;

 private:
  void Charge(size_t stage, size_t node, double count);

  const Machine& machine_;
  const Graph& graph_;
  const size_t node_count_;
  const std::vector<double> rows_;
  const std::vector<size_t> replicas_;
  Shares shares_;
  std::vector<double> share_seconds_;  // By stage and node, of one share there.
  std::vector<double> cpu_seconds_;
  std::vector<double> memory_bytes_;
  std::vector<double> link_bytes_;  // By reader and then holder.
  double execute_seconds_ = 0;
  double fetch_seconds_ = 0;
};

}  // namespace penstock::planner::placement
