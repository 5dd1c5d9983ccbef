import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/** Rewrites a string constant as its class is loaded, and reports what it is told about classes. */
public class Agent implements ClassFileTransformer {
  static final Set<String> WATCHED = Set.of("Main", "java/util/zip/Adler32", "java/util/zip/CRC32C");
  static Instrumentation instrumentation;

  public static void premain(String options, Instrumentation given) {
    System.out.println("premain: " + options);
    instrumentation = given;
    given.addTransformer(new Agent(), given.isRetransformClassesSupported());
  }

  @Override
  public byte[] transform(Module module, ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (name == null || !WATCHED.contains(name)) return null;
    System.out.println(Arrays.asList(name, module.getName(), loader == null, old, domain == null));
    String text = new String(bytes, StandardCharsets.ISO_8859_1).replace("original", "replaced");
    // Like many agents, this one loses stack maps of the JDK's classes, which only JDK 25 notices.
    if (name.endsWith("CRC32C")) text = text.replace("StackMapTable", "StackMapsLost");
    // A virtual thread may leave its carrier to another one meanwhile.
    if (loader == null) LockSupport.parkNanos(50_000_000);
    return text.getBytes(StandardCharsets.ISO_8859_1);
  }
}
