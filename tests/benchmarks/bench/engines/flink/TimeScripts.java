import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs SQL scripts on an in-process Flink, and prints the seconds that each INSERT took once it was
 * planned and submitted. A statement ends with a semicolon at the end of a line.
 */
public final class TimeScripts {
    public static void main(String[] scripts) {
        try {
            for (String script : scripts) {
                run(Files.readString(Path.of(script)));
            }
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);  // Flink's threads would keep the JVM alive.
    }

    private static Configuration configuration() {
        Configuration config = new Configuration();
        config.setString("parallelism.default", "1");
        config.setString("table.local-time-zone", "UTC");
        config.setString("restart-strategy.type", "none");
        config.setString("pipeline.object-reuse", "true");
        config.setString("taskmanager.memory.managed.size", "2g");
        for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.bind-host",
                "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host")) {
            config.setString(key, "127.0.0.1");
        }
        return config;
    }

    private static void run(String script) throws Exception {
        TableEnvironment tables = TableEnvironment.create(
                EnvironmentSettings.newInstance().withConfiguration(configuration()).build());
        for (String statement : script.split(";\n")) {
            TableResult result = tables.executeSql(statement);
            if (statement.startsWith("INSERT")) {
                long wall = System.nanoTime();
                long cpu = cpuNanos();
                result.await();
                System.out.printf(Locale.ROOT, "cpu=%.3f wall=%.3f%n",
                        (cpuNanos() - cpu) / 1e9, (System.nanoTime() - wall) / 1e9);
            }
        }
    }

    private static long cpuNanos() {
        return ((OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime();
    }
}
