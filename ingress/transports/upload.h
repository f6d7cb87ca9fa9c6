#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/base/callback.h"
#include "engine/base/receipt.h"
#include "ingress/transports/fed_table.h"
#include "ingress/transports/table_description.h"

namespace penstock::ingress {

// The body of one POST /v1/tables/NAME/rows, on its way to the table. The body may be of any size
// and arrive cut anywhere: it is read as one file, with one header and one numbering of lines, in
// bounded memory.
//
// One thread at a time calls it, and no call blocks. Each callback is called exactly once, from any
// thread, perhaps before the call that was given it returns, and perhaps after the upload has been
// destroyed; it must not block. Destroying an unfinished upload is a lost connection: the whole
// rows that were written stay in the table, and the producer falls silent.
class Upload {
 public:
  // An empty `producer` is the table's unnamed one. Throws Error if the name is too long.
  Upload(FedTablePtr table, std::string producer);
  ~Upload();

  // Copies the next bytes of the body and pushes the rows that they complete, so pass as much as has
  // arrived, up to a MiB or so. Call nothing more until `ready`, which waits while the table's jobs
  // are behind. Throws Error, and never calls `ready`, if one row outgrows the largest message.
  void Write(std::string_view bytes, Callback<void()> ready);

  // The body has ended. `done` gets the counts for all of it, once the jobs have finished with it.
  // A flush implies a goodbye.
  void Finish(bool goodbye, bool flush, Callback<void(const Receipt&)> done);
  // Instead of Finish, for a body that broke off. `done` gets the counts for the whole rows before that.
  void Abandon(Callback<void(const Receipt&)> done);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace penstock::ingress
