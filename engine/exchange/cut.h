#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "engine/exchange/absorb_step.h"
#include "engine/exchange/exporter.h"
#include "engine/pipeline/pipeline.h"

namespace penstock::engine {

// Cuts a plan that has not run at the first operators that its streams reach, so that many daemons can run
// the part before the cut and fewer the part after it. Used by one thread. It borrows the plan, and changes
// it.
class Cut {
 public:
  // The streams are the inputs that are not static tables. Throws Error, with the reason, if there is no such
  // cut.
  explicit Cut(Plan& plan);

  // Of the plan as it came.
  const std::vector<size_t>& streams() const { return streams_; }
  // Then no stream reaches an operator, so there is nothing to exchange and nothing else may be called.
  bool empty() const { return ports_.empty(); }
  // Before the plan is changed: for merging on several daemons, which keep no state but can read the exchange
  // again. Throws Error if that would not do.
  Spread ChooseSpread() const;

  // The first stream becomes a table of partial states, which take the place of all the streams' rows.
  void Import(const ImportSpec& spec);
  // The results become the operators' partial states. This may follow Import.
  void Export(const ExportSpec& spec);
  // Last: drops the pipelines and inputs that are no longer needed, and returns the places that the rest of
  // the inputs had.
  std::vector<size_t> Finish();

 private:
  bool FillsLookupTable(const Pipeline& pipeline) const;
  bool ReadsStream(const Pipeline& pipeline) const {
    return pipeline.from_input && !FillsLookupTable(pipeline);
  }

  Plan& plan_;
  std::vector<size_t> streams_;
  std::map<size_t, size_t> ports_;  // By the operators at the cut: one of each that a stream reaches.
};

}  // namespace penstock::engine
