package yardstick;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Process-wide figures. Static state is enough because the whole cluster lives in this JVM. */
final class Meter {
  private static final OperatingSystemMXBean OS = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private record Mark(long nanos, long cpuNanos, long events) {}

  private static long untimed;
  private static long events;
  private static long rows;
  private static long checksum;
  private static Mark warm;
  private static Mark last;

  private Meter() {}

  /** Leaves out the first events, in which the JVM compiles. */
  static synchronized void warmUp(long untimedEvents) {
    untimed = untimedEvents;
  }

  /** Starts the clock anew, for a job whose source counts nothing. */
  static synchronized void begin(long eventsToCome) {
    warm = mark();
    events += eventsToCome;
  }

  /** Counts a batch that a source is about to emit. */
  static synchronized void read(int batch) {
    if (warm == null && events >= untimed) {
      warm = mark();
    }
    events += batch;
  }

  static synchronized void sinkDone(long sinkRows, long sinkChecksum) {
    rows += sinkRows;
    checksum += sinkChecksum;
    last = mark();
  }

  static synchronized String report() throws IOException {
    double timed = last.events - warm.events;
    return String.format(Locale.ROOT, "msgs_per_s=%.0f client_us=%.3f rss_mb=%d",
        timed * 1e9 / (last.nanos - warm.nanos), (last.cpuNanos - warm.cpuNanos) / 1e3 / timed, peakRssKib() / 1024);
  }

  static synchronized String answer() {
    return "rows=" + rows + " checksum=" + Long.toUnsignedString(checksum);
  }

  private static Mark mark() {
    return new Mark(System.nanoTime(), OS.getProcessCpuTime(), events);
  }

  private static long peakRssKib() throws IOException {
    for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
      if (line.startsWith("VmHWM:")) {
        return Long.parseLong(line.replaceAll("\\D", ""));
      }
    }
    throw new IOException("no VmHWM in /proc/self/status");
  }
}
