import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Records and reads back, for the other programs. */
class Recordings {
  interface Action {
    void run() throws Exception;
  }

  /** The events of the action, oldest first. */
  static List<RecordedEvent> record(Consumer<Recording> settings, Action action) throws Exception {
    try (Recording recording = new Recording()) {
      settings.accept(recording);
      recording.start();
      action.run();
      recording.stop();
      return read(recording);
    }
  }

  static List<RecordedEvent> read(Recording recording) throws Exception {
    Path file = Files.createTempFile(Path.of("."), "recording", ".jfr");
    recording.dump(file);
    List<RecordedEvent> events = RecordingFile.readAllEvents(file);
    Files.delete(file);
    events.sort(Comparator.comparing(RecordedEvent::getEndTime));
    return events;
  }

  static List<RecordedEvent> named(List<RecordedEvent> events, String name) {
    return events.stream().filter(event -> event.getEventType().getName().equals(name)).toList();
  }

  static String describe(RecordedFrame frame) {
    return frame.getMethod().getType().getName() + "." + frame.getMethod().getName() + ":" + frame.getLineNumber();
  }

  static String top(RecordedEvent event) {
    return describe(event.getStackTrace().getFrames().get(0));
  }

  static boolean passesThrough(RecordedEvent event, String method) {
    return event.getStackTrace() != null
        && event.getStackTrace().getFrames().stream().anyMatch(frame -> frame.getMethod().getName().equals(method));
  }

  /** A virtual thread if the JDK has them. */
  static Thread startLightThread(String name, Runnable body) throws Exception {
    Thread thread = new Thread(body);
    if (Runtime.version().feature() >= 21) {
      Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
      thread =
          (Thread)
              Class.forName("java.lang.Thread$Builder").getMethod("unstarted", Runnable.class).invoke(builder, body);
    }
    thread.setName(name);
    thread.start();
    return thread;
  }
}
