import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import jdk.jfr.*;
import jdk.jfr.consumer.*;
import jdk.management.jfr.RemoteRecordingStream;

/** Events on their way through buffers, chunks, memory and streams. */
public class Chunks extends Recordings {
  static final int THREADS = 4, EACH = 10_000;

  static class Numbered extends Event {
    int id;
    String text;
  }

  static String text(int id) {
    return "a string that is used again " + id % 3;
  }

  static void commit(int id, String text) {
    Numbered event = new Numbered();
    event.id = id;
    event.text = text;
    event.commit();
  }

  public static void main(String[] args) throws Exception {
    rotation();
    fullChunks();
    memory();
    try (RecordingStream stream = new RecordingStream()) {
      follow(stream);
    }
    try (RemoteRecordingStream stream = new RemoteRecordingStream(ManagementFactory.getPlatformMBeanServer())) {
      follow(stream);
    }
  }

  /** Each recording that starts or stops ends a chunk. */
  static void rotation() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> {},
            () -> {
              List<Thread> threads = new ArrayList<>();
              for (int i = 0; i < THREADS; i++) {
                int first = i * EACH;
                Runnable body =
                    () -> {
                      for (int id = first; id < first + EACH; id++) {
                        commit(id, text(id));
                        if (id % 500 == 0) java.util.concurrent.locks.LockSupport.parkNanos(2_000_000);
                      }
                    };
                threads.add(startLightThread("writer " + i, body));
              }
              for (int i = 0; i < 10; i++) {
                try (Recording other = new Recording()) {
                  other.start();
                }
              }
              for (Thread thread : threads) thread.join();
            });
    BitSet whole = new BitSet();
    for (RecordedEvent event : events) {
      int id = event.getInt("id");
      if (text(id).equals(event.getString("text"))
          && event.getThread().getJavaName().equals("writer " + id / EACH)
          && top(event).startsWith("Chunks.commit")) whole.set(id);
    }
    System.out.println(events.size() + " events, " + whole.cardinality() + " whole");
  }

  static String longText(int id) {
    return id + "\uffee".repeat(120);
  }

  /** It is run with maxchunksize=1m. */
  static void fullChunks() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> {},
            () -> {
              for (int id = 0; id < EACH; id++) commit(id, longText(id));
            });
    System.out.println(events.stream().filter(it -> longText(it.getInt("id")).equals(it.getString("text"))).count() + " long");
  }

  static void memory() throws Exception {
    Path file = Path.of("memory.jfr");
    int count = 60_000;
    try (Recording recording = new Recording()) {
      recording.setToDisk(false);
      recording.setDestination(file);
      recording.start();
      for (int id = 0; id < count; id++) commit(id, longText(id));
      recording.stop();
    }
    List<RecordedEvent> events = RecordingFile.readAllEvents(file);
    System.out.println("in memory, keeps the newest: " + events.stream().anyMatch(it -> it.getInt("id") == count - 1));
    System.out.println("drops the oldest: " + events.stream().noneMatch(it -> it.getInt("id") == 10_000));
    System.out.println("keeps their stacks: " + events.stream().allMatch(it -> top(it).startsWith("Chunks.commit")));
    Files.delete(file);
  }

  /** The second event is committed only once the first has come, and in another chunk. */
  static void follow(EventStream stream) throws Exception {
    CountDownLatch[] arrived = {new CountDownLatch(1), new CountDownLatch(1)};
    stream.onEvent(
        "Chunks$Numbered",
        event -> {
          System.out.println("streamed " + event.getString("text") + " from " + event.getThread().getJavaName());
          arrived[event.getInt("id")].countDown();
        });
    stream.startAsync();
    for (int id = 0; id < 2; id++) {
      commit(id, text(id));
      if (id == 0) arrived[id].await();
      try (Recording other = new Recording()) {
        other.start();
      }
    }
    arrived[1].await();
  }
}
