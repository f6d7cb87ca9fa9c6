#pragma once

#include <chrono>
#include <memory>

#include "ingress/connectors/connector.h"
#include "ingress/connectors/remote/dispatch.h"

namespace penstock::ingress {

// For a far end that is to get each result once, and whose couriers can tell what it has. A write is done
// once it is in a file of `start.spool`. Each checkpoint releases the files before it to a thread of the
// ledger's, which delivers and removes them, and a restart removes the others, since the jobs write those
// results again.
//
// It asks for a checkpoint every `interval`. Throws Error if the folder cannot be made or read.
std::unique_ptr<Outlet> MakeSpooledOutlet(Route route, Disk& disk, const SinkStart& start,
                                          std::chrono::milliseconds interval);

}  // namespace penstock::ingress
