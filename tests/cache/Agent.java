import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;

/** Edits the constant in Step: as it loads, or with -Dretransform=true later. */
public final class Agent implements ClassFileTransformer {
  private static Instrumentation instrumentation;

  public static void premain(String options, Instrumentation given) {
    instrumentation = given;
    if (!Boolean.getBoolean("retransform")) {
      given.addTransformer(new Agent());
    }
  }

  static void retransform() throws UnmodifiableClassException {
    instrumentation.addTransformer(new Agent(), true);
    instrumentation.retransformClasses(Step.class);
  }

  @Override
  public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    return "Step".equals(name) ? new String(bytes, ISO_8859_1).replace("STEP", "SPIN").getBytes(ISO_8859_1) : null;
  }
}
