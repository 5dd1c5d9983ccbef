import static support.Checks.*;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Field;
import java.util.*;
import sun.misc.Unsafe;

/** Which fields {@code @Contended} keeps apart, with a padding of 256 bytes and no restriction to the JDK. */
public class Main extends ClassLoader {
  static final int PADDING = 256;

  /** Becomes the JDK's annotation, whose name has the same length, as a class is loaded. */
  @Retention(RetentionPolicy.RUNTIME)
  @interface StandInForTheInternalAnnotation {
    String value() default "";
  }

  static class Fields {
    byte plain;
    @StandInForTheInternalAnnotation int alone;
    @StandInForTheInternalAnnotation("") Object alsoAlone;
    @StandInForTheInternalAnnotation("pair") byte first;
    @StandInForTheInternalAnnotation("other") long other;
    @StandInForTheInternalAnnotation("pair") Object second = "kept";
    Object alsoPlain;

    @Override
    public String toString() {
      return second.toString();
    }
  }

  static class AfterFields extends Fields {
    byte added;
  }

  @StandInForTheInternalAnnotation
  static class Whole {
    byte small;
    long large;
  }

  static class AfterWhole extends Whole {
    byte added;
  }

  Main() {
    super(null);
  }

  @Override
  protected Class<?> findClass(String name) {
    byte[] bytes = patch(bytesOf(name), "Main$StandInForTheInternalAnnotation", "jdk/internal/vm/annotation/Contended");
    return defineClass(name, bytes, 0, bytes.length);
  }

  public static void main(String[] args) throws Exception {
    Field instance = Unsafe.class.getDeclaredField("theUnsafe");
    instance.setAccessible(true);
    Unsafe unsafe = (Unsafe) instance.get(null);
    Main loader = new Main();
    for (String name : List.of("Main$AfterFields", "Main$AfterWhole", "java.util.concurrent.atomic.Striped64$Cell")) {
      Map<String, Long> offsets = new TreeMap<>(Map.of("(header)", 0L));
      for (Class<?> c = loader.loadClass(name); c != null; c = c.getSuperclass()) {
        for (Field field : c.getDeclaredFields()) {
          if (!java.lang.reflect.Modifier.isStatic(field.getModifiers())) {
            offsets.put(field.getName(), unsafe.objectFieldOffset(field));
          }
        }
      }
      offsets.forEach((field, offset) -> say(name + " has near " + field,
          offsets.keySet().stream().filter(other -> Math.abs(offsets.get(other) - offset) < PADDING).toList()));
    }
    var constructor = loader.loadClass("Main$AfterFields").getDeclaredConstructor();
    constructor.setAccessible(true);
    Object padded = constructor.newInstance();
    System.gc();
    say("padded reference after a collection", padded);
  }
}
