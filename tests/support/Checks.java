package support;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.StringJoiner;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;

/** What the programs print their labelled lines with, and a few ways to provoke the VM. */
public final class Checks {
  public static volatile Object garbage;

  private Checks() {}

  public interface Action {
    Object run() throws Throwable;
  }

  public static void say(String label, Object value) {
    System.out.println(label + ": " + value);
  }

  /** Prints the result of the action, or the class of what it throws. */
  public static void show(String label, Action action) {
    try {
      say(label, action.run());
    } catch (Throwable t) {
      say(label, "throws " + t.getClass().getName());
    }
  }

  public interface Block {
    void run() throws Throwable;
  }

  /** Prints "ok", or the class of what the block throws. */
  public static void attempt(String label, Block block) {
    try {
      block.run();
      say(label, "ok");
    } catch (Throwable t) {
      say(label, "throws " + t.getClass().getName());
    }
  }

  public static byte[] bytesOf(String className) {
    try (InputStream in = Checks.class.getResourceAsStream("/" + className + ".class")) {
      return in.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Replaces text in a class file by text of the same length. */
  public static byte[] patch(byte[] bytes, String from, String to) {
    return new String(bytes, StandardCharsets.ISO_8859_1)
        .replace(from, to)
        .getBytes(StandardCharsets.ISO_8859_1);
  }

  /** Prints the result of the action, or the classes along the cause chain of what it throws. */
  public static void causes(String label, Action action) {
    try {
      say(label, action.run());
    } catch (Throwable t) {
      StringJoiner chain = new StringJoiner(" <- ", "throws ", "");
      for (Throwable c = t; c != null; c = c.getCause()) {
        chain.add(c.getClass().getName());
      }
      say(label, chain);
    }
  }

  /** Runs the body on several threads and waits for all of them. */
  public static void parallel(int count, IntConsumer body) throws InterruptedException {
    Thread[] threads = new Thread[count];
    for (int i = 0; i < count; i++) {
      int id = i;
      threads[i] = new Thread(() -> body.accept(id));
      threads[i].start();
    }
    for (Thread thread : threads) {
      thread.join();
    }
  }

  /** Collects garbage until the condition holds, a bounded number of times. */
  public static boolean afterGc(BooleanSupplier condition) throws InterruptedException {
    for (int i = 0; i < 100; i++) {
      System.gc();
      if (condition.getAsBoolean()) {
        return true;
      }
      Thread.sleep(20);
    }
    return false;
  }

  /** Allocates short-lived garbage, to cause young collections. */
  public static void churn(int megabytes) {
    for (int i = 0; i < megabytes * 1024; i++) {
      garbage = new byte[1008];
    }
  }

  public static Thread spawn(Block block) {
    Thread thread = new Thread(unchecked(block));
    thread.start();
    return thread;
  }

  public static Runnable unchecked(Block block) {
    return () -> {
      try {
        block.run();
      } catch (Throwable t) {
        say("unexpected", t.getClass().getName());
      }
    };
  }
}
