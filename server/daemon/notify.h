#pragma once

namespace penstock::server {

// Tells the service manager that started the daemon, if $NOTIFY_SOCKET names one, that every endpoint
// accepts. That is what "systemctl start" waits for. A failure is only logged.
void NotifyReady();

}  // namespace penstock::server
