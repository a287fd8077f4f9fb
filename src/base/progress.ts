/** Tells a person what long work is doing. */
export type Progress = (step: string, done?: number, total?: number) => void;
