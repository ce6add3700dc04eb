import { files, listen } from "./server.mjs";

const port = Number(process.env.PORT ?? 8080);
try {
  console.log(`Stallscope is at ${(await listen(files("dist"), port)).origin}/ (Ctrl+C stops it)`);
} catch (error) {
  console.error(`Cannot serve on port ${port}: ${error}. Set PORT to choose another.`);
  process.exitCode = 1;
}
