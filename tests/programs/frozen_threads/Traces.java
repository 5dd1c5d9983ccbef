import static support.Checks.*;

import java.lang.StackWalker.StackFrame;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Stack traces of frozen threads, from outside, and from inside while only their top frames are thawed. */
final class Traces {
  static final int DEPTH = 150;

  static String summary(Stream<StackTraceElement> frames) {
    List<String> ours = frames
        .filter(frame -> frame.getClassName().equals("Traces") && !frame.getMethodName().startsWith("lambda"))
        .map(frame -> frame.getMethodName() + ":" + frame.getLineNumber())
        .toList();
    return ours.size() + " frames from " + ours.getFirst() + " to " + ours.getLast() + " with hash " + ours.hashCode();
  }

  static Object even(int depth, Supplier<Object> atBottom) {
    if (depth > 0) return odd(depth - 1, atBottom);
    Crowd.pause();
    return atBottom.get();
  }

  static Object odd(int depth, Supplier<Object> atBottom) {
    return even(depth, atBottom);
  }

  static Crowd crowd(Supplier<Object> atBottom) {
    return new Crowd(80, id -> even(DEPTH + id, atBottom));
  }

  static void check(String label) throws InterruptedException {
    Crowd crowd = crowd(() -> summary(Arrays.stream(new Throwable().getStackTrace())));
    crowd.freeze();
    for (Thread thread : List.of(crowd.threads.getFirst(), crowd.threads.getLast())) {
      say(label + " trace from outside", summary(Arrays.stream(thread.getStackTrace())));
    }
    say(label + " trace of an exception", crowd.finish());
    say(label + " own trace", crowd(() -> summary(Arrays.stream(Thread.currentThread().getStackTrace()))).finish());
    StackWalker walker = StackWalker.getInstance();
    crowd = crowd(() -> walker.walk(frames -> summary(frames.map(StackFrame::toStackTraceElement))));
    say(label + " walk", crowd.finish());
  }

  static void check() throws InterruptedException {
    check("cold");
    Crowd.warmUp(Crowd.HOT, id -> even(id % 4, () -> id));
    check("hot");
  }
}
