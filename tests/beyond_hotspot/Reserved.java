import static support.Checks.*;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Overflows the stack in the middle of a critical section of the program's own. */
public class Reserved extends ClassLoader {
  /** Becomes the JDK's annotation, whose name has the same length, as the class is loaded. */
  @Retention(RetentionPolicy.RUNTIME)
  @interface StandInForTheInternalAnnotationOfJdk9 {}

  public static class Sections implements Runnable {
    int begun, ended;

    static int descend(int depth) {
      return depth == 0 ? 1 : descend(depth - 1);
    }

    @StandInForTheInternalAnnotationOfJdk9
    void critical() {
      begun++;
      ended += descend(10);
    }

    void recurse() {
      critical();
      recurse();
    }

    @Override
    public void run() {
      try {
        recurse();
      } catch (StackOverflowError expected) {
        System.out.println(begun == ended ? "whole" : "torn");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    String standIn = StandInForTheInternalAnnotationOfJdk9.class.getName();
    byte[] bytes = patch(bytesOf("Reserved$Sections"), standIn, "jdk/internal/vm/annotation/ReservedStackAccess");
    ((Runnable) new Reserved().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance()).run();
  }
}
